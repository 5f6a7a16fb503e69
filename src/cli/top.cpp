#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/jobs/job_screen.hpp"
#include "cli/terminal/screen.hpp"
#include "cli/terminal/table.hpp"
#include "os/clock.hpp"
#include "telemetry/notices.hpp"
#include "telemetry/statistics/statistics.hpp"

namespace drover::cli {
namespace {

/// What one queue has done within the window.
struct QueueStatistics {
    std::optional<double> per_minute;
    std::optional<std::int64_t> failed;
    std::optional<Seconds> wait_p95;
    bool wait_estimated = false;
    std::optional<Seconds> run_p95;
};

/// The part of the answer to `figures` that is shown here.
struct WindowStatistics {
    std::string period; ///< The window, or the part of it for which there are figures.
    std::set<std::string> apps_past_name_limit;
    std::map<std::pair<PoolId, std::string>, QueueStatistics> queues;
};

std::optional<Seconds> p95_of(const Json& percentiles) {
    const Json& value = percentiles["p95"];
    return value.is_null() ? std::nullopt : std::optional(value.get<Seconds>());
}

WindowStatistics parse_statistics(const std::string& text) {
    const Json json = Json::parse(text);
    WindowStatistics statistics{json["window"]};
    std::optional<Seconds> shortest;
    for (const Json& app : json["apps"]) {
        const Seconds watched = app.value("known_seconds", 0.0) - app.value("unwatched_seconds", 0.0);
        if (!app.value("covers_window", true) || app.value("unwatched_seconds", 0.0) > 0)
            shortest = std::min(watched, shortest.value_or(watched));
        for (const Json& queue : app["queues"]) {
            if (queue["name"] == telemetry::Statistics::other)
                statistics.apps_past_name_limit.insert(app["name"].get<std::string>());
            const PoolId pool{app["name"], queue["pool"]};
            statistics.queues[{pool, queue["name"]}] = {.per_minute = queue["per_minute"].get<double>(),
                                                        .failed = queue["jobs"]["failed"].get<std::int64_t>(),
                                                        .wait_p95 = p95_of(queue["wait_seconds"]),
                                                        .wait_estimated = queue["wait_estimated"],
                                                        .run_p95 = p95_of(queue["run_seconds"])};
        }
    }
    if (shortest)
        statistics.period =
            format_duration(std::max(0.0, *shortest)) + (json["apps"].size() > 1 ? " or more" : "");
    return statistics;
}

struct RankedRow {
    double rank = 0; ///< How much it deserves to be seen, on a screen that has no room for all.
    Row row;
    std::optional<JobName> job;
};
using RankedRows = std::vector<RankedRow>;

/// Without a width, the text stays plain.
std::string styled(const char* code, const std::string& text, std::size_t width) {
    return width == 0 ? text : fmt::format("\x1b[{}m{}\x1b[m", code, text);
}

/// Returns the jobs of the rows that it shows.
std::vector<JobName> add_table(std::vector<std::string>& lines, const Row& heading, RankedRows ranked,
                               std::size_t room, std::size_t width, const std::optional<JobName>& selected) {
    const auto shown = ranked.size() <= room ? ranked.size() : std::max<std::size_t>(room, 1) - 1;
    if (shown < ranked.size())
        std::ranges::stable_sort(ranked, std::greater(), &RankedRow::rank);
    std::vector<Row> rows{heading};
    for (std::size_t i = 0; i < shown; ++i)
        rows.push_back(ranked[i].row);
    auto table = lay_out(rows, width);
    table[0] = styled("1", table[0], width);
    std::vector<JobName> jobs;
    for (std::size_t i = 0; i < shown; ++i) {
        if (const auto& job = ranked[i].job)
            jobs.push_back(*job);
        if (selected && ranked[i].job == selected)
            table[i + 1] = styled("7", table[i + 1], width);
    }
    lines.emplace_back();
    lines.insert(lines.end(), table.begin(), table.end());
    if (shown < ranked.size())
        lines.push_back(clip(fmt::format("and {} more", ranked.size() - shown), width));
    return jobs;
}

std::string hold_line(const std::string& app, const telemetry::HoldSnapshot& hold) {
    const auto until = hold.time_left ? ", " + format_duration(*hold.time_left) + " to go" : "";
    return fmt::format("! {}: {} held by {}, for {}{}: {}; {}", cell(app),
                       hold.jobs ? count_of(*hold.jobs, "job") : "jobs", cell(hold.reason),
                       format_duration(hold.age), until, cell(hold.subject()), cell(hold.detail));
}

/// One line, however many pools it affects.
std::string notice_line(const telemetry::NoticeSnapshot& notice) {
    constexpr std::size_t longest_subject = 40;
    std::set<std::string> subjects;
    for (const auto& cause : notice.causes)
        subjects.insert(cause.subjects.begin(), cause.subjects.end());
    auto where = subjects.empty() ? "" : " (" + clip(cell(*subjects.begin()), longest_subject);
    if (subjects.size() > 1)
        where += fmt::format(" and {} more", subjects.size() - 1);
    if (!subjects.empty())
        where += ")";
    // An app's error may come with its whole stack trace.
    constexpr std::size_t longest_cause = 200;
    auto cause = notice.causes.at(0).text;
    std::ranges::replace(cause, '\n', ' ');
    return fmt::format("! {}{}: {}", cell(notice.title), cell(where), clip(cell(cause), longest_cause));
}

/// Over all apps. Empty from a master that gives no totals.
std::string ready_jobs_of(const telemetry::Snapshot& snapshot) {
    telemetry::TotalsSnapshot sum;
    for (const auto& app : snapshot.apps) {
        if (!app.totals)
            return "";
        if (app.totals->waiting)
            sum.waiting = sum.waiting.value_or(0) + *app.totals->waiting;
        sum.waiting_capped = sum.waiting_capped || app.totals->waiting_capped;
        sum.unknown_queues += app.totals->unknown_queues;
    }
    return snapshot.apps.empty() ? "" : describe_ready(sum) + "; ";
}

class View {
public:
    /// A size of 0 is no limit, and gives plain text.
    std::vector<std::string> render(const telemetry::Snapshot& snapshot, const WindowStatistics& statistics,
                                    std::size_t width, std::size_t height) {
        collect(snapshot, statistics);
        const auto limit = width == 0 ? SIZE_MAX : width;
        const auto title =
            fmt::format("Drover on {}, {}, up {}; {}{}, {} busy; last {}{}", cell(snapshot.host),
                        name_of(snapshot.state), format_duration(snapshot.uptime), ready_jobs_of(snapshot),
                        count_of(std::ssize(workers_), "worker"), busy_, cell(statistics.period),
                        height == 0 ? "" : "; ↑↓ and Enter open a job, q quits");
        std::vector lines{clip(title, limit)};
        if (const auto room = std::max<std::size_t>(2, height / 6); height > 0 && problems_.size() > room) {
            const auto left_out = problems_.size() - room + 1;
            problems_.resize(room - 1);
            problems_.push_back(fmt::format("! and {} more; see `drover status`", left_out));
        }
        for (const auto& problem : problems_)
            lines.push_back(styled("31", clip(problem, limit), width));
        // Each table has a gap and a heading. The queues leave half of the rest, if the workers need it.
        const std::size_t room =
            height == 0 ? SIZE_MAX / 2 : std::max(height, lines.size() + 6) - lines.size() - 4;
        const auto for_queues = std::min(queues_.size(), room - std::min(workers_.size(), room / 2));
        add_table(
            lines,
            {"POOL", "QUEUE", "READY", "OLDEST", "DELAYED", "RUN", "/MIN", "FAILED", "WAIT95", "TIME95"},
            queues_, for_queues, width, std::nullopt);
        jobs_ = add_table(lines, {"PID", "POOL", "STATE", "CPU", "MEM", "JOBS", "FOR", "JOB"}, workers_,
                          room - for_queues, width, selected_);
        if (height > 0 && lines.size() > height)
            lines.resize(height);
        return lines;
    }

    /// The selection stays with its job, however the rows move.
    void select(Key key) {
        if (jobs_.empty() || (key != Key::up && key != Key::down))
            return;
        const auto place = std::ranges::find(jobs_, selected_) - jobs_.begin();
        const auto last = std::ssize(jobs_) - 1;
        const auto next = place > last ? 0 : std::clamp<long>(place + (key == Key::up ? -1 : 1), 0, last);
        selected_ = jobs_.at(static_cast<std::size_t>(next));
    }

    /// The first job, if none on the screen is selected.
    [[nodiscard]] std::optional<JobName> selected() const {
        if (jobs_.empty())
            return std::nullopt;
        return std::ranges::count(jobs_, selected_) > 0 ? selected_ : jobs_[0];
    }

private:
    void collect(const telemetry::Snapshot& snapshot, const WindowStatistics& statistics) {
        problems_.clear();
        queues_.clear();
        workers_.clear();
        busy_ = 0;
        cpu_before_ = std::exchange(cpu_, {});
        elapsed_ = os::now() - collected_at_;
        collected_at_ = os::now();
        // A master of version 0.1.0 gives none.
        const auto notices = snapshot.notices.empty() ? telemetry::notices_of(snapshot) : snapshot.notices;
        std::ranges::transform(notices, std::back_inserter(problems_), notice_line);
        for (const auto& app : snapshot.apps) {
            for (const auto& hold : app.holds)
                problems_.push_back(hold_line(app.name, hold));
            for (const auto& pool : app.pools) {
                const PoolId id{app.name, pool.name};
                const auto name = cell(snapshot.apps.size() > 1 ? id.text() : pool.name);
                // Past the limit on names, a queue without figures may have had jobs.
                QueueStatistics nothing;
                if (!statistics.apps_past_name_limit.contains(app.name))
                    nothing.per_minute = 0;
                for (const auto& queue : pool.queues) {
                    const auto past = statistics.queues.find({id, queue.name});
                    add_queue(name, queue, past == statistics.queues.end() ? nothing : past->second);
                }
                for (const auto& worker : pool.workers)
                    add_worker(app.name, name, worker);
            }
        }
    }

    void add_queue(const std::string& pool, const telemetry::QueueSnapshot& queue,
                   const QueueStatistics& past) {
        const auto rate =
            past.per_minute ? fmt::format("{:.{}f}", *past.per_minute, *past.per_minute < 10 ? 1 : 0) : "?";
        const Row row{pool,
                      cell(queue.name),
                      waiting_cell(queue),
                      wait_cell(queue.oldest_wait, queue.oldest_wait_estimated),
                      cell(queue.delayed),
                      cell(queue.running),
                      rate,
                      cell(past.failed),
                      wait_cell(past.wait_p95, past.wait_estimated),
                      duration_cell(past.run_p95)};
        queues_.push_back({static_cast<double>(queue.waiting.value_or(1) + queue.running), row});
    }

    void add_worker(const std::string& app, const std::string& pool,
                    const telemetry::WorkerSnapshot& worker) {
        const int pid = worker.pid.value_or(0);
        cpu_[pid] = worker.cpu_time;
        const auto cpu =
            cpu_before_.contains(pid)
                ? fmt::format("{:.0f}%", 100 * (worker.cpu_time - cpu_before_.at(pid)) / elapsed_)
                : "-";
        const auto& job = worker.job;
        const Row row{cell(worker.pid),
                      pool,
                      name_of(worker.state),
                      cpu,
                      format_size(job ? job->memory : worker.memory),
                      cell(worker.jobs),
                      job ? format_duration(job->age) : "",
                      job ? cell(job->name) : ""};
        workers_.push_back(
            {job ? 1 + job->age : 0, row, job ? std::optional(JobName{app, job->id}) : std::nullopt});
        busy_ += job ? 1 : 0;
    }

    std::vector<std::string> problems_;
    RankedRows queues_;
    RankedRows workers_;
    std::vector<JobName> jobs_; ///< Those on the screen.
    std::optional<JobName> selected_;
    int busy_ = 0;
    std::map<int, Seconds> cpu_; ///< By pid.
    std::map<int, Seconds> cpu_before_;
    Seconds collected_at_ = 0;
    Seconds elapsed_ = 0;
};

} // namespace

int top(const Invocation& invocation) {
    auto ask = connect(invocation, say_once_that_answer_is_late());
    const auto app = invocation.text("APP");
    const control::Request for_statistics{
        .command = "figures", .target = app, .options = {{"window", invocation.text("--window")}}};
    if (const auto first = ask(for_statistics); invocation.has("--json") || first.status != control::done)
        return report(first);
    View view;
    const auto render = [&](std::size_t width, std::size_t height) -> std::vector<std::string> {
        const auto snapshot = ask({.command = "status", .target = app});
        const auto statistics = snapshot.status == control::done ? ask(for_statistics) : snapshot;
        if (statistics.status != control::done)
            return {clip(printable(statistics.text), width == 0 ? SIZE_MAX : width)};
        return view.render(telemetry::parse_snapshot(snapshot.text), parse_statistics(statistics.text), width,
                           height);
    };
    if (window_size().first == 0)
        return report({control::done, join(render(0, 0), "\n")});
    Screen screen;
    std::optional<JobScreen> opened;
    bool quits = false;
    // The figures of a master that is frozen must not stay on the screen.
    ask = connect(invocation, [&](Seconds waited) {
        // To open a job boots the app.
        const char* const cause =
            opened ? "the job has not been read after" : "the master has not answered for";
        Screen::draw(
            {clip(fmt::format("{} {}; q quits", cause, format_duration(waited)), window_size().first)});
        quits = quits || screen.wait() == Key::quit;
        return !quits;
    });
    for (Key key = Key::none; key != Key::quit; key = quits ? Key::quit : screen.wait()) {
        if (key == Key::back)
            opened.reset();
        if (!opened)
            view.select(key);
        if (const auto job = view.selected(); job && !opened && key == Key::open)
            opened.emplace(ask, *job);
        const auto [width, height] = window_size();
        Screen::draw(opened ? opened->render(width, height) : render(width, height));
    }
    return control::done;
}

} // namespace drover::cli

#include <csignal>

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/table.hpp"
#include "os/clock.hpp"
#include "os/fd.hpp"

namespace drover::cli {
namespace {

/// The terminal's second screen, with keys read as they are typed. All is put back when this goes.
class Screen {
public:
    Screen() : has_keys_(tcgetattr(STDIN_FILENO, &before_) == 0) {
        sigset_t signals;
        sigemptyset(&signals);
        for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH})
            sigaddset(&signals, number);
        sigprocmask(SIG_BLOCK, &signals, nullptr);
        signals_ = os::Fd(os::check(signalfd(-1, &signals, SFD_CLOEXEC), "wait for signals"));
        termios raw = before_;
        raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
        std::fputs("\x1b[?1049h\x1b[?25l", stdout);
    }
    ~Screen() {
        std::fputs("\x1b[?25h\x1b[?1049l", stdout);
        std::fflush(stdout);
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &before_);
    }
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;

    static void draw(const std::vector<std::string>& lines) {
        std::string frame = "\x1b[H";
        for (const auto& line : lines)
            frame += (&line == lines.data() ? "\x1b[2K" : "\r\n\x1b[2K") + line;
        // Erasing from the end of a full line would take its last character.
        fmt::print("{}{}", frame, lines.size() < window_size().second ? "\r\n\x1b[J" : "");
        std::fflush(stdout);
    }

    /// Waits for a second, a key or a resize. False if it is time to leave.
    bool wait() {
        std::array<pollfd, 2> inputs{
            {{signals_.get(), POLLIN, 0}, {has_keys_ ? STDIN_FILENO : -1, POLLIN, 0}}};
        poll(inputs.data(), inputs.size(), 1000);
        if (signalfd_siginfo signal{}; inputs[0].revents != 0)
            return read(signals_.get(), &signal, sizeof signal) > 0 && signal.ssi_signo == SIGWINCH;
        char key = 0;
        return inputs[1].revents == 0 || (read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q');
    }

private:
    termios before_{};
    bool has_keys_;
    os::Fd signals_;
};

class View {
public:
    /// A size of 0 is no limit, and gives plain text.
    std::vector<std::string> render(Json status, const Json& figures, std::size_t width, std::size_t height) {
        problems_.clear();
        queues_.clear();
        workers_.clear();
        const auto cpu_before = std::exchange(cpu_, {});
        const Seconds elapsed = os::now() - std::exchange(rendered_at_, os::now());
        for (Json& alert : status["alerts"])
            problems_.push_back(fmt::format("! {} for {}: {}", cell(alert["kind"]), cell(alert["subject"]),
                                            cell(alert["message"])));
        for (Json& app : status["apps"]) {
            for (Json& pool : app["pools"]) {
                const auto name =
                    (status["apps"].size() > 1 ? cell(app["name"]) + "/" : "") + cell(pool["name"]);
                add_queues(name, pool, figures_of(figures, app["name"]));
                add_workers(name, pool, cpu_before, elapsed);
            }
        }
        const auto limit = width == 0 ? SIZE_MAX : width;
        const auto busy = std::ranges::count_if(workers_, [](const auto& entry) { return entry.first > 0; });
        std::vector lines{
            clip(fmt::format("Drover on {}, {}, up {}; {}, {} busy; last {}{}", cell(status["host"]),
                             cell(status["state"]), duration_cell(status["uptime_seconds"]),
                             count_of(std::ssize(workers_), "worker"), busy, cell(figures["window"]),
                             height == 0 ? "" : "; q quits"),
                 limit)};
        for (std::size_t i = 0; i < problems_.size() && (height == 0 || i < height / 6); ++i)
            lines.push_back(styled("31", clip(problems_[i], limit), width));
        // Each table has a gap and a heading. The queues leave half of the rest, if the workers need it.
        const std::size_t room =
            height == 0 ? SIZE_MAX / 2 : std::max(height, lines.size() + 6) - lines.size() - 4;
        const auto for_queues = std::min(queues_.size(), room - std::min(workers_.size(), room / 2));
        add_table(
            lines,
            {"POOL", "QUEUE", "READY", "OLDEST", "DELAYED", "RUN", "/MIN", "FAILED", "WAIT95", "TIME95"},
            queues_, for_queues, width);
        add_table(lines, {"PID", "POOL", "STATE", "CPU", "MEM", "JOBS", "FOR", "JOB"}, workers_,
                  room - for_queues, width);
        lines.resize(height == 0 ? lines.size() : std::min(lines.size(), height));
        return lines;
    }

private:
    /// Each with how much it deserves to be seen.
    using Ranked = std::vector<std::pair<double, Row>>;

    static std::string styled(const char* code, const std::string& text, std::size_t width) {
        return width == 0 ? text : fmt::format("\x1b[{}m{}\x1b[m", code, text);
    }

    static std::map<std::pair<Json, Json>, Json> figures_of(const Json& figures, const Json& app) {
        std::map<std::pair<Json, Json>, Json> queues;
        for (const Json& each : figures["apps"]) {
            for (const Json& queue : each["name"] == app ? each["queues"] : Json::array())
                queues[{queue["pool"], queue["name"]}] = queue;
        }
        return queues;
    }

    void add_queues(const std::string& name, Json& pool, std::map<std::pair<Json, Json>, Json> figures) {
        if (pool["state"] != "running")
            problems_.push_back(fmt::format("! {} is {}", name, cell(pool["state"])));
        for (const Json& problem : pool["problems"])
            problems_.push_back(fmt::format("! {}: {}", name, cell(problem)));
        for (Json& queue : pool["queues"]) {
            Json& past = figures[{pool["name"], queue["name"]}];
            const double rate = past.is_null() ? 0.0 : past["per_minute"].get<double>();
            queues_.emplace_back(
                (queue["waiting"].is_number() ? queue["waiting"].get<double>() : 0) +
                    queue["running"].get<double>(),
                Row{name, cell(queue["name"]), cell(queue["waiting"]) + (queue["waiting_capped"] ? "+" : ""),
                    wait_cell(queue["oldest_wait_seconds"], queue["oldest_wait_estimated"]),
                    cell(queue["delayed"]), cell(queue["running"]),
                    fmt::format("{:.{}f}", rate, rate < 10 ? 1 : 0), cell(past["jobs"]["failed"]),
                    wait_cell(past["wait_seconds"]["p95"], past["wait_estimated"]),
                    duration_cell(past["run_seconds"]["p95"])});
        }
    }

    void add_workers(const std::string& name, Json& pool, const std::map<Json, double>& cpu_before,
                     Seconds elapsed) {
        for (Json& worker : pool["workers"]) {
            Json& job = worker["job"];
            const bool is_busy = !job.is_null();
            const double cpu = cpu_[worker["pid"]] = worker["cpu_seconds"];
            const auto before = cpu_before.find(worker["pid"]);
            workers_.emplace_back(is_busy ? 1 + job["seconds"].get<double>() : 0,
                                  Row{cell(worker["pid"]), name, cell(worker["state"]),
                                      before == cpu_before.end()
                                          ? "-"
                                          : fmt::format("{:.0f}%", 100 * (cpu - before->second) / elapsed),
                                      format_size((is_busy ? job : worker)["memory_bytes"]),
                                      cell(worker["jobs"]), is_busy ? duration_cell(job["seconds"]) : "",
                                      is_busy ? cell(job["name"]) : ""});
        }
    }

    static void add_table(std::vector<std::string>& lines, const Row& heading, Ranked ranked,
                          std::size_t room, std::size_t width) {
        const auto shown = ranked.size() <= room ? ranked.size() : std::max<std::size_t>(room, 1) - 1;
        if (shown < ranked.size())
            std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
        std::vector<Row> rows{heading};
        for (std::size_t i = 0; i < shown; ++i)
            rows.push_back(ranked[i].second);
        auto table = lay_out(rows, width);
        table[0] = styled("1", table[0], width);
        lines.emplace_back();
        lines.insert(lines.end(), table.begin(), table.end());
        if (shown < ranked.size())
            lines.push_back(clip(fmt::format("and {} more", ranked.size() - shown), width));
    }

    std::vector<std::string> problems_;
    Ranked queues_;
    Ranked workers_;
    std::map<Json, double> cpu_;
    Seconds rendered_at_ = 0;
};

} // namespace

int top(const Options& options, control::Request request, bool as_json) {
    const auto ask = connect(options);
    request.command = "figures";
    if (const auto first = ask(request); as_json || first.status != control::done)
        return report(first);
    View view;
    const auto render = [&](std::size_t width, std::size_t height) -> std::vector<std::string> {
        const auto status = ask({"status", request.target});
        const auto figures = status.status == control::done ? ask(request) : status;
        if (figures.status != control::done)
            return {clip(printable(figures.text), width == 0 ? SIZE_MAX : width)};
        return view.render(Json::parse(status.text), Json::parse(figures.text), width, height);
    };
    if (window_size().first == 0)
        return report({control::done, join(render(0, 0), "\n")});
    Screen screen;
    do {
        Screen::draw(render(window_size().first, window_size().second));
    } while (screen.wait());
    return control::done;
}

} // namespace drover::cli

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/terminal/table.hpp"

namespace drover::cli {
namespace {

void print_problem(std::string_view indent, const std::string& text) {
    for (const auto& line : split(text, '\n'))
        fmt::print("{}! {}\n", indent, printable(line));
}

Row queue_row(const telemetry::QueueSnapshot& queue) {
    return {cell(queue.name) + (queue.paused ? " (queue:pause)" : ""),
            waiting_cell(queue),
            wait_cell(queue.oldest_wait, queue.oldest_wait_estimated),
            cell(queue.delayed),
            cell(queue.held),
            cell(queue.running),
            cell(queue.workers)};
}

Row worker_row(const telemetry::WorkerSnapshot& worker) {
    std::string state = name_of(worker.state);
    if (worker.leaving)
        state += fmt::format(", leaving ({})", cell(*worker.leaving));
    std::string job;
    if (worker.job)
        job = fmt::format("{} for {}, attempt {}", cell(worker.job->name), format_duration(worker.job->age),
                          worker.job->attempt);
    const auto memory = worker.memory == 0 ? "-" : format_size(worker.memory);
    return {cell(worker.pid), state, cell(worker.queue), format_duration(worker.age), cell(worker.jobs),
            memory,           job};
}

void print_pool(const std::string& app, const telemetry::PoolSnapshot& pool) {
    const auto size = pool.min_workers == pool.max_workers
                          ? cell(pool.max_workers)
                          : fmt::format("{}..{}", pool.min_workers, pool.max_workers);
    fmt::print("\n  {}/{}: {}{}, {} of {}{}, balance {}; jobs: {} done, {} released, {} failed\n", cell(app),
               cell(pool.name), name_of(pool.state), pool.fleet_paused ? " by the fleet" : "",
               count_of(std::ssize(pool.workers), "worker"), size, pool.scaled ? " (scaled)" : "",
               cell(pool.balance), pool.jobs.done, pool.jobs.released, pool.jobs.failed);
    for (const auto& problem : pool.problems)
        print_problem("    ", problem.text == pool.outage ? "its queue server cannot be used; see above"
                                                          : problem.text);
    if (pool.holds_classes == false && pool.problems.empty())
        fmt::print("    this connection can pause or limit whole queues, but not a single job class\n");
    std::vector<Row> rows{{"QUEUE", "WAITING", "OLDEST", "DELAYED", "HELD", "RUNNING", "WORKERS"}};
    std::ranges::transform(pool.queues, std::back_inserter(rows), queue_row);
    if (std::ranges::all_of(pool.queues, [](const auto& queue) { return queue.held.value_or(0) == 0; }))
        remove_column(rows, "HELD");
    print_table(rows, "    ");
    if (pool.workers.empty())
        return;
    rows = {{"PID", "STATE", "QUEUE", "AGE", "JOBS", "MEMORY", "JOB"}};
    std::ranges::transform(pool.workers, std::back_inserter(rows), worker_row);
    fmt::print("\n");
    print_table(rows, "    ");
}

void print_programs(const std::vector<telemetry::ProgramSnapshot>& programs) {
    std::vector<Row> rows{{"PROGRAM", "STATE", "PID", "AGE", "STARTS", "LAST EXIT"}};
    for (const auto& program : programs) {
        for (const auto& process : program.processes) {
            const auto name =
                program.count > 1 ? fmt::format("{} {}", program.name, process.instance) : program.name;
            rows.push_back({cell(name), name_of(process.state), cell(process.pid), duration_cell(process.age),
                            cell(process.starts), cell(process.last_exit)});
        }
    }
    if (rows.size() > 1) {
        fmt::print("\n");
        print_table(rows, "    ");
    }
}

void print_holds(const std::vector<telemetry::HoldSnapshot>& holds) {
    if (holds.empty())
        return;
    std::vector<Row> rows{{"HELD", "JOBS", "BY", "SINCE", "UNTIL", "WHY"}};
    for (const auto& hold : holds)
        rows.push_back({cell(hold.subject()), hold.jobs ? cell(hold.jobs) : "?", cell(hold.reason),
                        format_duration(hold.age) + " ago",
                        hold.time_left ? "in " + format_duration(*hold.time_left) : "-", cell(hold.detail)});
    fmt::print("\n");
    print_table(rows, "  ");
}

void print_scheduler(const telemetry::ScheduleSnapshot& schedule) {
    std::vector<std::string> running;
    running.reserve(schedule.running.size());
    for (const auto& task : schedule.running)
        running.push_back(fmt::format("{} for {}", cell(task.name), format_duration(task.age)));
    fmt::print("  schedule: {}{}\n",
               schedule.other_host ? "on " + cell(*schedule.other_host) + "; here, " : "",
               running.empty() ? "no task is running" : "running " + join(running, ", "));
    if (schedule.problem)
        print_problem("  ", "no task is being run: " + *schedule.problem);
}

void print_fleet_problems(const telemetry::FleetSnapshot& fleet) {
    if (fleet.problem)
        print_problem("  ", *fleet.problem);
    for (const auto& host : fleet.silent_hosts)
        print_problem("  ", "the host " + host.description());
}

/// Each once, however many pools it affects.
void print_outages(const telemetry::Snapshot& snapshot) {
    std::set<std::string> outages;
    for (const auto& app : snapshot.apps) {
        for (const auto& pool : app.pools) {
            if (pool.outage && outages.insert(*pool.outage).second)
                print_problem("", *pool.outage);
        }
    }
}

/// One line for each kind.
void print_alerts(const std::vector<telemetry::AlertSnapshot>& alerts) {
    constexpr std::size_t subjects_shown = 5;
    std::map<std::string, std::vector<std::string>> subjects;
    std::map<std::string, Seconds> ages;
    for (const auto& alert : alerts) {
        subjects[alert.kind].push_back(cell(alert.subject));
        ages[alert.kind] = std::max(ages[alert.kind], alert.age);
    }
    for (auto& [kind, names] : subjects) {
        const auto more =
            names.size() > subjects_shown ? fmt::format(" and {} more", names.size() - subjects_shown) : "";
        names.resize(std::min(names.size(), subjects_shown));
        print_problem("", fmt::format("alert {} for {}{}, since {}", cell(kind), join(names, ", "), more,
                                      format_duration(ages[kind])));
    }
}

void print_app(const telemetry::AppSnapshot& app) {
    fmt::print("\n{}: {}, generation {}, as {}{}\n", cell(app.name), cell(app.release), app.generation,
               cell(app.user), app.deploying ? "; a deploy is under way" : "");
    if (app.totals && !app.pools.empty())
        fmt::print("  jobs: {}\n", describe_ready(*app.totals));
    if (app.rollback)
        print_problem(
            "  ",
            fmt::format(
                "ROLLED BACK {} ago: the workers are not on {}, which led to {}; the next deploy ends that",
                format_duration(app.rollback->age), cell(app.directory), cell(app.rollback->instead_of)));
    if (app.watch_left)
        fmt::print("  its jobs are watched for {} more\n", format_duration(*app.watch_left));
    if (app.plain_start_reason)
        fmt::print("  workers start without a shared opcache: {}\n", cell(*app.plain_start_reason));
    if (app.refused)
        print_problem("  ", fmt::format("{} was refused {} ago: {}", cell(app.refused->release),
                                        format_duration(app.refused->age), app.refused->error));
    if (app.fleet)
        print_fleet_problems(*app.fleet);
    if (app.schedule)
        print_scheduler(*app.schedule);
    print_holds(app.holds);
    for (const auto& pool : app.pools)
        print_pool(app.name, pool);
    print_programs(app.programs);
}

void print_master(const telemetry::Snapshot& snapshot) {
    fmt::print("Drover {}, pid {}, {}, up {}\n", cell(snapshot.version), snapshot.pid,
               name_of(snapshot.state), format_duration(snapshot.uptime));
    print_outages(snapshot);
    if (snapshot.log_lines_dropped > 0)
        print_problem("", count_of(snapshot.log_lines_dropped, "line") + " of the log had to be dropped");
    for (const auto& file : snapshot.unwritable_logs)
        print_problem("", cell(file) +
                              " cannot be written; its lines and the cause go to Drover's standard output");
    if (snapshot.dashboard_problem)
        print_problem("", "no dashboard: " + *snapshot.dashboard_problem);
    if (snapshot.history_problem)
        print_problem("", "attempts are missing from the history: " + *snapshot.history_problem);
    print_alerts(snapshot.alerts);
    print_programs(snapshot.programs);
    for (const auto& app : snapshot.apps)
        print_app(app);
}

void print_fleet(const Json& fleet) {
    std::vector<Row> rows{{"HOST", "STATE", "WORKERS", "BUSY", "CONTACT", "DROVER", "RELEASE"}};
    for (const Json& host : fleet["hosts"])
        rows.push_back({cell(host["name"]) + (host["this_host"] ? " (this)" : ""), cell(host["state"]),
                        cell(host["workers"]), cell(host["busy"]),
                        format_duration(host["last_contact_seconds"]) + " ago", cell(host["version"]),
                        cell(host["release"])});
    print_table(rows);
}

} // namespace

int status(const Invocation& invocation) {
    const auto ask = connect(invocation, say_once_that_answer_is_late());
    const auto reply = ask(invocation.request());
    if (reply.status != control::done || invocation.has("--json"))
        return report(reply);
    if (invocation.has("--fleet"))
        print_fleet(Json::parse(reply.text));
    else
        print_master(telemetry::parse_snapshot(reply.text));
    return control::done;
}

} // namespace drover::cli

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/table.hpp"

namespace drover::cli {
namespace {

void print_problem(std::string_view indent, const std::string& text) {
    for (const auto& line : split(text, '\n'))
        fmt::print("{}! {}\n", indent, printable(line));
}

Row queue_row(const Json& queue) {
    return {cell(queue["name"]) + (queue["paused"] ? " (queue:pause)" : ""),
            cell(queue["waiting"]) + (queue["waiting_capped"] ? "+" : ""),
            wait_cell(queue["oldest_wait_seconds"], queue["oldest_wait_estimated"]),
            cell(queue["delayed"]),
            cell(queue["running"]),
            cell(queue["workers"])};
}

Row worker_row(const Json& worker) {
    const Json& job = worker["job"];
    return {cell(worker["pid"]),
            cell(worker["state"]) +
                (worker["leaving"].is_null() ? "" : ", leaving (" + cell(worker["leaving"]) + ")"),
            cell(worker["queue"]),
            format_duration(worker["age_seconds"]),
            cell(worker["jobs"]),
            worker["memory_bytes"] == 0 ? "-" : format_size(worker["memory_bytes"]),
            job.is_null() ? ""
                          : fmt::format("{} for {}, attempt {}", cell(job["name"]),
                                        format_duration(job["seconds"]), cell(job["attempt"]))};
}

void print_pool(const Json& app, const Json& pool) {
    const auto size = pool["min_workers"] == pool["max_workers"]
                          ? cell(pool["max_workers"])
                          : cell(pool["min_workers"]) + ".." + cell(pool["max_workers"]);
    const Json& jobs = pool["jobs"];
    fmt::print("\n  {}/{}: {}, {} of {}{}, balance {}; jobs: {} done, {} released, {} failed\n",
               cell(app["name"]), cell(pool["name"]),
               cell(pool["state"]) + (pool["fleet_paused"] ? " by the fleet" : ""),
               count_of(std::ssize(pool["workers"]), "worker"), size, pool["scaled"] ? " (scaled)" : "",
               cell(pool["balance"]), cell(jobs["done"]), cell(jobs["released"]), cell(jobs["failed"]));
    for (const Json& problem : pool["problems"])
        print_problem("    ", problem);
    std::vector<Row> rows{{"QUEUE", "WAITING", "OLDEST", "DELAYED", "RUNNING", "WORKERS"}};
    std::ranges::transform(pool["queues"], std::back_inserter(rows), queue_row);
    print_table(rows, "    ");
    if (pool["workers"].empty())
        return;
    rows = {{"PID", "STATE", "QUEUE", "AGE", "JOBS", "MEMORY", "JOB"}};
    std::ranges::transform(pool["workers"], std::back_inserter(rows), worker_row);
    fmt::print("\n");
    print_table(rows, "    ");
}

void print_programs(const Json& programs) {
    std::vector<Row> rows{{"PROGRAM", "STATE", "PID", "AGE", "STARTS", "LAST EXIT"}};
    for (const Json& program : programs) {
        for (const Json& each : program["processes"])
            rows.push_back(
                {cell(program["name"]) + (program["count"] > 1 ? " " + cell(each["instance"]) : ""),
                 cell(each["state"]), cell(each["pid"]), duration_cell(each["age_seconds"]),
                 cell(each["starts"]), cell(each["last_exit"])});
    }
    if (rows.size() > 1) {
        fmt::print("\n");
        print_table(rows, "    ");
    }
}

void print_app(const Json& app) {
    fmt::print("\n{}: {}, generation {}, as {}{}\n", cell(app["name"]), cell(app["release"]),
               cell(app["generation"]), cell(app["user"]), app["deploying"] ? "; a deploy is under way" : "");
    if (!app["plain_start_reason"].is_null())
        fmt::print("  workers start the plain way: {}\n", cell(app["plain_start_reason"]));
    if (const Json& refused = app["refused"]; !refused.is_null())
        print_problem("  ", fmt::format("{} was refused {} ago: {}", cell(refused["release"]),
                                        format_duration(refused["seconds_ago"]),
                                        refused["error"].get<std::string>()));
    if (app.contains("/fleet/problem"_json_pointer) && !app["fleet"]["problem"].is_null())
        print_problem("  ", app["fleet"]["problem"]);
    for (const Json& pool : app["pools"])
        print_pool(app, pool);
    print_programs(app["programs"]);
}

} // namespace

int fleet_status(const Options& options, const std::string& app, bool as_json) {
    const auto reply = ask_master(options, {.command = "fleet-status", .target = app});
    if (reply.status != control::done || as_json)
        return report(reply);
    const Json fleet = Json::parse(reply.text);
    std::vector<Row> rows{{"HOST", "STATE", "WORKERS", "BUSY", "CONTACT", "DROVER", "RELEASE"}};
    for (const Json& host : fleet["hosts"])
        rows.push_back({cell(host["name"]) + (host["this_host"] ? " (this)" : ""), cell(host["state"]),
                        cell(host["workers"]), cell(host["busy"]),
                        duration_cell(host["last_contact_seconds"]) + " ago", cell(host["version"]),
                        cell(host["release"])});
    print_table(rows);
    return control::done;
}

int status(const Options& options, const std::string& app, bool as_json) {
    const auto reply = ask_master(options, {.command = "status", .target = app});
    if (reply.status != control::done || as_json)
        return report(reply);
    const Json status = Json::parse(reply.text);
    fmt::print("Drover {}, pid {}, {}, up {}\n", cell(status["version"]), cell(status["pid"]),
               cell(status["state"]), format_duration(status["uptime_seconds"]));
    if (status["log_lines_dropped"] > 0)
        print_problem("", count_of(status["log_lines_dropped"], "line") + " of the log had to be dropped");
    for (const Json& file : status["unwritable_logs"])
        print_problem("",
                      cell(file) + " cannot be written; its lines and the cause are on the master's output");
    if (!status["dashboard_problem"].is_null())
        print_problem("", "no dashboard: " + status["dashboard_problem"].get<std::string>());
    for (const Json& alert : status["alerts"])
        print_problem("", fmt::format("alert {} for {}, since {}", cell(alert["kind"]),
                                      cell(alert["subject"]), duration_cell(alert["seconds"])));
    print_programs(status["programs"]);
    for (const Json& each : status["apps"])
        print_app(each);
    return control::done;
}

} // namespace drover::cli

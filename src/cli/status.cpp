#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "control/json.hpp"

namespace drover::cli {
namespace {

using Row = std::vector<std::string>;

std::string cell(const Json& value) {
    return value.is_null() ? "-" : value.is_string() ? printable(value.get<std::string>()) : value.dump();
}

std::size_t width_of(const std::string& text) {
    return static_cast<std::size_t>(std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}

void print_table(const std::vector<Row>& rows) {
    std::vector<std::size_t> widths(rows[0].size());
    for (const auto& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i)
            widths[i] = std::max(widths[i], width_of(row[i]));
    }
    for (const auto& row : rows) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i)
            line += row[i] + std::string(widths[i] - width_of(row[i]) + 2, ' ');
        fmt::print("    {}\n", trim(line));
    }
}

void print_problem(std::string_view indent, const std::string& text) {
    for (const auto& line : split(text, '\n'))
        fmt::print("{}! {}\n", indent, printable(line));
}

Row queue_row(const Json& queue) {
    const Json& oldest = queue["oldest_wait_seconds"];
    return {cell(queue["name"]) + (queue["paused"] ? " (queue:pause)" : ""),
            cell(queue["waiting"]) + (queue["waiting_capped"] ? "+" : ""),
            oldest.is_null() ? "-" : format_duration(oldest), cell(queue["running"]), cell(queue["workers"])};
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
               cell(app["name"]), cell(pool["name"]), cell(pool["state"]),
               count_of(std::ssize(pool["workers"]), "worker"), size, pool["scaled"] ? " (scaled)" : "",
               cell(pool["balance"]), cell(jobs["done"]), cell(jobs["released"]), cell(jobs["failed"]));
    for (const Json& problem : pool["problems"])
        print_problem("    ", problem);
    std::vector<Row> rows{{"QUEUE", "WAITING", "OLDEST", "RUNNING", "WORKERS"}};
    std::ranges::transform(pool["queues"], std::back_inserter(rows), queue_row);
    print_table(rows);
    if (pool["workers"].empty())
        return;
    rows = {{"PID", "STATE", "QUEUE", "AGE", "JOBS", "MEMORY", "JOB"}};
    std::ranges::transform(pool["workers"], std::back_inserter(rows), worker_row);
    fmt::print("\n");
    print_table(rows);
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
    for (const Json& pool : app["pools"])
        print_pool(app, pool);
}

} // namespace

int status(const Options& options, const std::string& app, bool as_json) {
    const auto reply = ask_master(options, {.command = "status", .target = app});
    if (reply.status != control::done || as_json)
        return report(reply);
    const Json status = Json::parse(reply.text);
    fmt::print("Drover {}, pid {}, {}, up {}\n", cell(status["version"]), cell(status["pid"]),
               cell(status["state"]), format_duration(status["uptime_seconds"]));
    if (status["log_lines_dropped"] > 0)
        print_problem("", count_of(status["log_lines_dropped"], "line") + " of the log had to be dropped");
    for (const Json& each : status["apps"])
        print_app(each);
    return control::done;
}

} // namespace drover::cli

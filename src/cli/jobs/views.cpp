// How `drover jobs` prints lists, counts and one job. An app or another host has made most of each answer, so
// any field may be missing or of another type.

#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/jobs/jobs.hpp"
#include "cli/terminal/table.hpp"

namespace drover::cli {
namespace {

/// A scheduled task's error goes on with the end of its output.
std::vector<std::string> error_lines(Json& attempt) {
    const Json& error = attempt["error"];
    return split(error.is_string() ? printable_lines(error.get<std::string>()) : cell(error), '\n');
}

constexpr std::size_t listed_error_width = 80;

std::string span_cell(const Json& seconds) {
    return seconds.is_number() ? format_duration(seconds.get<Seconds>()) : "-";
}

std::string size_cell(const Json& bytes) {
    return bytes.is_number_integer() && bytes > 0 ? format_size(bytes.get<Bytes>()) : "-";
}

/// To the second.
std::string time_cell(const Json& time) {
    const auto text = cell(time);
    const auto dot = text.find('.');
    return dot == std::string::npos ? text : text.substr(0, dot) + "Z";
}

std::string tags_cell(const Json& tags) {
    std::vector<std::string> cells;
    for (const Json& tag : tags)
        cells.push_back(cell(tag));
    return join(cells, ", ");
}

std::string state_cell(Json& job) {
    return job["held"] == true ? "held" : cell(job["state"]);
}

std::string when_cell(Json& job) {
    if (job["state"] == "running")
        return "for " + span_cell(job["run_seconds"]);
    if (job["state"] == "delayed")
        return "due " + time_cell(job["due_at"]);
    return job["dispatched_at"].is_null() ? "-" : "since " + time_cell(job["dispatched_at"]);
}

std::vector<Row> rows_of_jobs(Json& jobs) {
    std::vector<Row> rows{{"ID", "STATE", "WHEN", "HOST", "QUEUE", "CLASS", "TAGS"}};
    for (Json& job : jobs)
        rows.push_back({cell(job["id"]), state_cell(job), when_cell(job), cell(job["host"]),
                        cell(job["queue"]), cell(job["class"]), tags_cell(job["tags"])});
    return rows;
}

std::vector<Row> rows_of_attempts(Json& jobs) {
    std::vector<Row> rows{
        {"ID", "ENDED", "OUTCOME", "TRY", "TOOK", "HOST", "QUEUE", "CLASS", "ERROR OR TAGS"}};
    for (Json& job : jobs)
        rows.push_back({cell(job["id"]), time_cell(job["ended_at"]), cell(job["outcome"]),
                        cell(job["attempt"]), span_cell(job["run_seconds"]), cell(job["host"]),
                        cell(job["queue"]), cell(job["class"]),
                        job["error"].is_null() ? tags_cell(job["tags"])
                                               : clip(error_lines(job).front(), listed_error_width)});
    return rows;
}

bool has_several_hosts(Json& jobs) {
    std::set<std::string> hosts;
    for (Json& job : jobs) {
        if (!job["host"].is_null())
            hosts.insert(cell(job["host"]));
    }
    return hosts.size() > 1;
}

void add_field(std::vector<std::string>& lines, const char* name, const std::string& value) {
    if (!value.empty() && value != "-")
        lines.push_back(fmt::format("{:12}{}", name, value));
}

void add_section(std::vector<std::string>& lines, const std::vector<std::string>& section) {
    lines.emplace_back();
    lines.insert(lines.end(), section.begin(), section.end());
}

void add_running_fields(std::vector<std::string>& lines, Json& job) {
    const auto timeout =
        job["timeout_seconds"].is_null() ? "" : ", of a timeout of " + span_cell(job["timeout_seconds"]);
    add_field(
        lines, "running",
        fmt::format("for {}{}; attempt {}", span_cell(job["run_seconds"]), timeout, cell(job["attempt"])));
    add_field(
        lines, "worker",
        fmt::format("pid {} in the pool {} on {}", cell(job["pid"]), cell(job["pool"]), cell(job["host"])));
    add_field(lines, "release", cell(job["release"]));
    add_field(lines, "memory", size_cell(job["memory_bytes"]));
    add_field(lines, "CPU time", span_cell(job["cpu_seconds"]));
    Json& waiting = job["waiting_on"];
    if (!waiting.is_object())
        return add_field(lines, "waiting on", "not known");
    const auto span = waiting["seconds"].is_null() ? "" : " (for " + span_cell(waiting["seconds"]) + ")";
    add_field(lines, "waiting on", cell(waiting["text"]) + span);
}

void add_stored_fields(std::vector<std::string>& lines, Json& job) {
    add_field(lines, "dispatched", time_cell(job["dispatched_at"]));
    add_field(lines, "due", time_cell(job["due_at"]));
    if (job["past_attempts"] > 0)
        add_field(lines, "attempts", cell(job["past_attempts"]) + " so far");
    add_field(lines, "outcome", cell(job["outcome"]));
    if (!job["failed_job"].is_null())
        add_field(lines, "failed",
                  fmt::format("{}; see `drover failed show {}`", time_cell(job["failed_at"]),
                              cell(job["failed_job"])));
    const char* label = "error";
    for (const auto& line : error_lines(job))
        add_field(lines, std::exchange(label, ""), line);
}

std::vector<std::string> subprocess_lines(Json& subprocesses) {
    std::vector<Row> rows{{"SUBPROCESS", "PID", "FOR", "CPU", "MEMORY"}};
    for (Json& each : subprocesses)
        rows.push_back({cell(each["program"]), cell(each["pid"]), span_cell(each["run_seconds"]),
                        span_cell(each["cpu_seconds"]), size_cell(each["memory_bytes"])});
    return lay_out(rows);
}

std::vector<std::string> attempt_lines(Json& attempts) {
    std::vector<Row> rows{
        {"TRY", "ENDED", "OUTCOME", "WAITED", "TOOK", "MEMORY", "HOST", "RELEASE", "ERROR"}};
    for (Json& each : attempts)
        rows.push_back({cell(each["attempt"]), time_cell(each["ended_at"]), cell(each["outcome"]),
                        span_cell(each["wait_seconds"]), span_cell(each["run_seconds"]),
                        size_cell(each["memory_bytes"]), cell(each["host"]), cell(each["release"]),
                        each["error"].is_null() ? "" : error_lines(each).front()});
    return lay_out(rows);
}

} // namespace

void print_jobs(Json answer, const std::string& state) {
    Json& jobs = answer["jobs"];
    if (jobs.empty() && state.empty())
        return fmt::print("no such job is running, ready or delayed; for past attempts, add --state ended\n");
    if (jobs.empty())
        return fmt::print("no such job {}\n", state == "ended" ? "is in the history" : "is " + state);
    auto rows = state == "ended" ? rows_of_attempts(jobs) : rows_of_jobs(jobs);
    if (!has_several_hosts(jobs))
        remove_column(rows, "HOST");
    print_with_whole_ids(rows);
    if (!answer["next"].is_null())
        fmt::print("for more, add --before {}\n", cell(answer["next"]));
}

void print_counts(Json answer) {
    const bool is_backlog = !answer["groups"].empty() && answer["groups"][0].contains("ready");
    const auto by = cell(answer["by"]);
    std::vector<Row> rows{{"JOBS", "READY", "DELAYED",
                           by == "class"   ? "CLASS"
                           : by == "queue" ? "QUEUE"
                                           : "TAG"}};
    for (Json& group : answer["groups"])
        rows.push_back({cell(group["count"]), cell(group["ready"]), cell(group["delayed"]),
                        cell(group["name"]).empty() ? "(none)" : cell(group["name"])});
    if (!is_backlog) {
        remove_column(rows, "READY");
        remove_column(rows, "DELAYED");
    }
    if (rows.size() > 1)
        print_with_whole_ids(rows);
    fmt::print("{} in all{}\n", cell(answer["total"]),
               answer["more"] == true ? "; only the largest groups are listed" : "");
}

std::vector<std::string> describe_job(Json job) {
    std::vector<std::string> lines;
    add_field(lines, "id", cell(job["id"]));
    add_field(lines, "class", cell(job["class"]));
    add_field(lines, "state", cell(job["state"]) + (job["held"] == true ? ", and held" : ""));
    add_field(lines, "queue", cell(job["queue"]));
    add_field(lines, "connection", cell(job["connection"]));
    add_field(lines, "tags", tags_cell(job["tags"]));
    if (job["state"] == "running")
        add_running_fields(lines, job);
    else
        add_stored_fields(lines, job);
    if (!job["subprocesses"].empty())
        add_section(lines, subprocess_lines(job["subprocesses"]));
    if (job["arguments"].is_string())
        add_section(lines, split(printable_lines(job["arguments"].get<std::string>()), '\n'));
    if (!job["attempts"].empty())
        add_section(lines, attempt_lines(job["attempts"]));
    return lines;
}

void print_problems(const Json& answer) {
    std::fflush(stdout);
    for (const Json& problem : answer.value("problems", Json::array()))
        report({control::failed, "warning: " + cell(problem)});
}

} // namespace drover::cli

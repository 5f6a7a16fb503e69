// `drover schedule` and `drover schedule run`.

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/terminal/table.hpp"

namespace drover::cli {
namespace {

/// Without the milliseconds.
std::string moment_cell(const Json& time) {
    constexpr std::size_t to_the_second = 19;
    return time.is_null() ? "-" : cell(time).substr(0, to_the_second) + "Z";
}

std::string expression_cell(const Json& task) {
    auto text = cell(task["expression"]);
    if (!task["repeat_seconds"].is_null())
        text += fmt::format(", every {}s", cell(task["repeat_seconds"]));
    return task["timezone"] == "UTC" ? text : fmt::format("{} ({})", text, cell(task["timezone"]));
}

Row task_row(const Json& task) {
    const Json& last = task["last_run"];
    Json started = task["running_since"];
    Json seconds = task["running_seconds"];
    if (started.is_null() && !last.is_null()) {
        started = last["started_at"];
        seconds = last["seconds"];
    }
    return {cell(task["name"]),
            expression_cell(task),
            moment_cell(started),
            seconds.is_null() ? "-" : format_duration(seconds),
            cell(task["outcome"]),
            moment_cell(task["next_run_at"]),
            task["command"] == task["name"] || task["command"].is_null() ? "" : cell(task["command"])};
}

void print_trouble(const Json& task) {
    const auto name = cell(task["name"]);
    const Json& last = task["last_run"];
    if (!task["missed"].is_null())
        fmt::print("\n! {} was missed: {}\n", name, cell(task["missed"]));
    if (task["skips_in_a_row"] > 0)
        fmt::print("\n! {} was skipped {} because its withoutOverlapping() mutex was held\n", name,
                   count_of(task["skips_in_a_row"], "time"));
    if (last.is_null() || last["error"].is_null())
        return;
    fmt::print("\n! {} {}: {}\n", name, cell(last["outcome"]), cell(last["error"]));
    if (last["output"].is_null())
        return;
    for (const auto& line : split(last["output"].get<std::string>(), '\n'))
        fmt::print("    {}\n", printable(line));
}

std::string who_runs(const Json& app) {
    if (app["enabled"] != true)
        return "Drover does not run its scheduler, because `schedule: true` is not set; only runs from "
               "`drover schedule run` are shown";
    if (app["hosts"] != "one")
        return "this host runs its tasks";
    return app["other_host"].is_null()
               ? "one host of the fleet runs its tasks"
               : fmt::format("{} runs its tasks; these are its results as of the start of this minute",
                             cell(app["other_host"]));
}

void print_schedule(const Json& app, const Json& all_tasks) {
    fmt::print("{}: {}\n", cell(app["name"]), who_runs(app));
    if (!app["problem"].is_null())
        fmt::print("! {}\n", printable_lines(app["problem"].get<std::string>()));
    if (app["maintenance"] == true)
        fmt::print("! the app is in maintenance mode, so only tasks with evenInMaintenanceMode() are due\n");
    std::vector<Json> tasks;
    std::ranges::copy_if(all_tasks, std::back_inserter(tasks),
                         [&](const Json& task) { return task["app"] == app["name"]; });
    if (tasks.empty())
        return fmt::print("{}", app["problem"].is_null() ? "it has no scheduled task\n" : "");
    std::vector<Row> rows{{"TASK", "EXPRESSION", "LAST RUN", "DURATION", "OUTCOME", "NEXT RUN", "COMMAND"}};
    std::ranges::transform(tasks, std::back_inserter(rows), task_row);
    if (std::all_of(rows.begin() + 1, rows.end(), [](const Row& row) { return row.back().empty(); }))
        remove_column(rows, "COMMAND");
    print_with_whole_ids(rows);
    std::ranges::for_each(tasks, print_trouble);
}

} // namespace

int show_or_run_tasks(const Invocation& invocation) {
    const auto first = invocation.text("APP");
    const auto words = invocation.list("TASK");
    if (first == "run") {
        const control::Request request{.command = "schedule-run",
                                       .target = invocation.text("--app"),
                                       .options = {{"task", join(words, " ")}}};
        return report(ask_master(invocation, request));
    }
    if (!words.empty())
        return report(
            {control::bad_usage, "to run a task, write `drover schedule run TASK`, with --app if needed"});
    const auto reply =
        ask_master(invocation, {.command = "schedule", .target = invocation.text("--app", first)});
    if (reply.status != control::done || invocation.has("--json"))
        return report(reply);
    const Json answer = Json::parse(reply.text);
    const char* gap = "";
    for (const Json& app : answer["apps"]) {
        fmt::print("{}", std::exchange(gap, "\n"));
        print_schedule(app, answer["tasks"]);
    }
    return control::done;
}

} // namespace drover::cli

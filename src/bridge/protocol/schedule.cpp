// This is format 1: runs from before an upgrade go on writing it.

#include "bridge/protocol/schedule.hpp"

#include <charconv>

#include "base/text.hpp"
#include "bridge/protocol/fields.hpp"

namespace drover::bridge {
namespace {

constexpr std::size_t task_name_limit = 250;
constexpr std::size_t task_error_limit = 1000;
constexpr std::size_t task_output_limit = 2000;

const char* word_for(policy::RunKind kind) {
    switch (kind) {
    case policy::RunKind::minute:
        return "minute";
    case policy::RunKind::rest_of_minute:
        return "rest";
    case policy::RunKind::one_task:
        return "task";
    case policy::RunKind::listing:
        break;
    }
    return "list";
}

/// A shell has no other way to put any bytes into JSON.
std::string from_hex(std::string_view digits) {
    std::string bytes;
    for (; digits.size() >= 2; digits.remove_prefix(2)) {
        unsigned char byte = '?';
        std::from_chars(digits.begin(), digits.begin() + 2, byte, 16);
        bytes += static_cast<char>(byte);
    }
    return bytes;
}

/// Without the spaces that Symfony pads its lines with, and without empty lines.
std::string tidy_output(const std::string& output) {
    std::vector<std::string> lines;
    for (const auto& line : split(output, '\n')) {
        if (!trim(line).empty())
            lines.push_back(printable(line.substr(0, line.find_last_not_of(" \r") + 1)));
    }
    const auto text = join(lines, "\n");
    return printable_lines(text.substr(text.size() - std::min(text.size(), task_output_limit)));
}

std::string name_in(const Fields& fields, const char* key = "name") {
    return printable(fields.text(key, task_name_limit));
}

policy::TaskListed read_listed(const Fields& fields) {
    return {{.name = name_in(fields),
             .command = name_in(fields, "command"),
             .expression = name_in(fields, "expression"),
             .timezone = name_in(fields, "timezone"),
             .repeat_seconds = fields.count("repeat_seconds"),
             .next_run = fields.time("next_run")},
            fields.flag("due")};
}

policy::TaskStarted read_started(const Fields& fields) {
    const policy::OverlapMutex mutex{.task = name_in(fields),
                                     .store = fields.text("store", task_name_limit),
                                     .name = fields.text("mutex", task_error_limit),
                                     .owner = fields.text("owner", task_name_limit),
                                     .is_lock = fields.flag("is_lock"),
                                     .expires = fields.time("expires")};
    return {fields.count("number"), name_in(fields), fields.time("at"), mutex};
}

std::optional<policy::RunReport> read_run_report(const Fields& fields) {
    const auto type = fields.text("type");
    const int number = fields.count("number");
    if (type == "begun")
        return policy::RunBegun{};
    if (type == "task")
        return read_listed(fields);
    if (type == "listed")
        return policy::ListEnded{fields.flag("maintenance")};
    if (type == "reached")
        return policy::TaskReached{name_in(fields)};
    if (type == "skipped")
        return policy::TaskSkipped{name_in(fields), name_in(fields, "holder")};
    if (type == "started")
        return read_started(fields);
    if (type == "launched")
        return policy::TaskLaunched{number, fields.flag("watched")};
    if (type == "exited")
        return policy::CommandExited{number, fields.change("code"), fields.time("unix_time")};
    if (type == "output")
        return policy::TaskOutput{number, tidy_output(from_hex(fields.text("hex", 2 * task_output_limit)))};
    if (type == "finished")
        return policy::TaskFinished{number, fields.change("code"),
                                    printable(fields.text("error", task_error_limit)), fields.time("at")};
    if (type == "background_finished")
        return policy::BackgroundFinished{number, fields.change("code")};
    if (type == "interrupted")
        return policy::RunInterrupted{fields.text("cadence", run_report_limit)};
    if (type == "error")
        return policy::RunError{printable(fields.text("text", task_error_limit))};
    return std::nullopt;
}

} // namespace

std::string run_order(const policy::Run& run) {
    return to_line({{"type", word_for(run.kind)},
                    {"first", policy::start_of(run.minutes.first)},
                    {"last", policy::start_of(run.minutes.last)},
                    {"is_repeat", run.minutes.is_repeat},
                    {"task", run.task},
                    {"cadence", run.cadence}});
}

std::optional<policy::RunReport> parse_run_report(std::string_view line) {
    try {
        const Json object = line.size() <= run_report_limit ? parse_flat_object(line) : Json();
        return object.is_object() ? read_run_report(Fields(object)) : std::nullopt;
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

} // namespace drover::bridge

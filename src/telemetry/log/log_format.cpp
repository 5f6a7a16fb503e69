#include "telemetry/log/log_format.hpp"

#include <array>
#include <ctime>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"

namespace drover::telemetry {
namespace {

std::string json_line(const Event& event) {
    const Json line{{"time", format_time(event.at)},
                    {"level", name_of(event.level)},
                    {"app", text_or_null(event.origin.app)},
                    {"pool", text_or_null(event.origin.pool)},
                    {"pid", event.origin.pid == 0 ? Json() : Json(event.origin.pid)},
                    {"message", event.text}};
    return to_ascii(line) + '\n';
}

} // namespace

const char* name_of(Level level) {
    return std::array{"output", "info", "warning", "error"}.at(static_cast<std::size_t>(level));
}

std::string format_time(Seconds unix_time) {
    const auto milliseconds = static_cast<std::int64_t>(unix_time * 1000);
    const std::time_t whole = milliseconds / 1000;
    std::tm parts{};
    gmtime_r(&whole, &parts);
    return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                       parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, milliseconds % 1000);
}

std::string format_event(const Event& event, LogStyle style) {
    static constexpr std::array priorities{"<6>", "<5>", "<4>", "<3>"};
    std::string label = style.journal ? priorities.at(static_cast<std::size_t>(event.level)) : "";
    if (style.json)
        return label + json_line(event);
    if (!style.journal)
        label = fmt::format("{} {:7} ", format_time(event.at), name_of(event.level));
    const auto subject = event.origin.subject();
    label += subject.empty() ? "drover" : printable(subject);
    if (event.origin.pid != 0)
        label += fmt::format("[{}]", event.origin.pid);
    // Every line gets the label, so no text can pass for an event of its own.
    std::string lines;
    for (const auto& line : split(event.text, '\n'))
        lines += label + (event.level == Level::output ? "| " : ": ") + printable(line) + '\n';
    return lines;
}

} // namespace drover::telemetry

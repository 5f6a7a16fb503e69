#include "bridge/protocol/details.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "bridge/protocol/record.hpp"
#include "bridge/protocol/redaction.hpp"
#include "os/files.hpp"

namespace drover::bridge {
namespace {

constexpr std::size_t body_offset = 4096;
constexpr std::size_t body_header_limit = 100;
constexpr std::size_t last_job_limit = 32 << 10;

/// Throws Json::exception.
Json first_object_in(std::string_view text) {
    return parse_flat_object(text.substr(0, text.find('\n')));
}

} // namespace

std::optional<Activity> read_activity(const os::Fd& file, int job_number) try {
    const Json line = first_object_in(os::read_file(file.get(), body_offset));
    if (line.value("number", Json()) != job_number)
        return std::nullopt;
    const auto name = [&](const char* key) { return line.value(key, "").substr(0, 300); };
    const std::string text = line.at("text");
    Activity activity{.since = line.at("since"), .driver = name("driver")};
    if (line.at("kind") == "query") {
        activity.text = without_values(text, activity.driver);
        return activity;
    }
    activity.kind = Activity::Kind::http;
    activity.text = without_secrets(text);
    activity.method = name("method");
    activity.host = name("host");
    activity.port = static_cast<int>(std::clamp(line.value("port", 0.0), 0.0, 65535.0));
    return activity;
} catch (const Json::exception&) {
    return std::nullopt;
}

std::optional<std::string> read_body(const os::Fd& file, int job_number) try {
    auto content = os::read_file(file.get(), body_offset + body_header_limit);
    content.erase(0, body_offset);
    const Json header = first_object_in(content);
    const double length = header.value("length", -1.0);
    if (header.value("number", Json()) != job_number || length < 0 || length > ticket_limit)
        return std::nullopt;
    const std::size_t start = body_offset + content.find('\n') + 1;
    const std::size_t end = start + static_cast<std::size_t>(length);
    content = os::read_file(file.get(), end);
    return content.size() == end ? std::optional(content.substr(start)) : std::nullopt;
} catch (const Json::exception&) {
    return std::nullopt;
}

std::optional<LastJob> read_last_job(const os::Fd& file) {
    const auto content = os::read_file(file.get(), last_job_limit);
    std::string_view rest = content;
    auto start = take_message<JobStarted>(rest);
    auto end = take_message<JobFinished>(rest);
    return start && end ? std::optional(LastJob{std::move(*start), std::move(*end)}) : std::nullopt;
}

} // namespace drover::bridge

#include "control/protocol.hpp"

#include <algorithm>

#include "base/json.hpp"

namespace drover::control {
namespace {

/// The protocol has no field for this, so these words are part of it: every version ends that reply with
/// them.
constexpr std::string_view unknown_command_marker = "has no such command";

} // namespace

Reply reply_for(const policy::Result& result) {
    return {result.succeeded ? done : failed, result.text};
}

Reply unknown_command_reply() {
    return {bad_usage,
            "the running master, version " DROVER_VERSION ", " + std::string(unknown_command_marker), true};
}

std::string encode(const Request& request) {
    Json object({{"command", request.command},
                 {"target", request.target},
                 {"all", request.all},
                 {"wait_drained", request.wait_drained},
                 {"now", request.now},
                 {"forked", request.forked},
                 {"min_workers", request.min_workers},
                 {"max_workers", request.max_workers}});
    for (const auto& [name, value] : request.options)
        object["--" + name] = value;
    return to_line(object);
}

std::string encode(const Reply& reply) {
    return to_line({{"status", reply.status}, {"text", reply.text}});
}

std::optional<Request> parse_request(std::string_view line) {
    try {
        const Json object = parse_flat_object(line);
        const auto count = [&](const char* key) {
            return static_cast<int>(std::clamp(object.value(key, 0.0), -1.0, 1e9));
        };
        std::map<std::string, std::string> options;
        for (const auto& [key, value] : object.items()) {
            if (key.starts_with("--"))
                options[key.substr(2)] = value.get<std::string>();
        }
        return Request{object.at("command").get<std::string>(),
                       object.value("target", ""),
                       object.value("all", false),
                       object.value("wait_drained", false),
                       object.value("now", false),
                       object.value("forked", false),
                       count("min_workers"),
                       count("max_workers"),
                       std::move(options)};
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

std::optional<Reply> parse_reply(std::string_view line) {
    try {
        const Json object = parse_flat_object(line);
        Reply reply;
        reply.status = static_cast<int>(std::clamp(object.at("status").get<double>(), 0.0, 255.0));
        reply.text = object.value("text", "");
        reply.is_unknown_command = reply.status == bad_usage && reply.text.ends_with(unknown_command_marker);
        return reply;
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

} // namespace drover::control

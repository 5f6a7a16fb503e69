#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

namespace drover {

using Json = nlohmann::json;

/// For untrusted input, which may hold no list or inner object, so that its size alone bounds the cost.
/// Throws Json::exception.
inline Json parse_flat_object(std::string_view text) {
    bool flat = true;
    Json object = Json::parse(text, [&flat](int depth, Json::parse_event_t event, const Json&) {
        flat = flat && event != Json::parse_event_t::array_start &&
               (event != Json::parse_event_t::object_start || depth == 0);
        return flat;
    });
    return flat ? object : Json();
}

/// Users' text need not be UTF-8.
inline std::string to_line(const Json& value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

} // namespace drover

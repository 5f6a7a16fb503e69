#include "base/json.hpp"

#include <algorithm>

namespace drover {
namespace {

bool is_deeper_than(const Json& value, int depth) {
    const auto is_too_deep = [depth](const Json& item) { return is_deeper_than(item, depth - 1); };
    return value.is_structured() && (depth == 0 || std::any_of(value.begin(), value.end(), is_too_deep));
}

} // namespace

Json parse_flat_object(std::string_view text) {
    bool is_flat = true;
    Json object = Json::parse(text, [&is_flat](int depth, Json::parse_event_t event, const Json&) {
        const bool is_inner_object = event == Json::parse_event_t::object_start && depth > 0;
        if (is_inner_object || event == Json::parse_event_t::array_start)
            is_flat = false;
        return is_flat;
    });
    return is_flat ? object : Json();
}

Json parse_shallow(std::string_view text, int depth) {
    // The library parses and destroys a value without recursion.
    Json value = Json::parse(text, nullptr, false);
    return value.is_discarded() || is_deeper_than(value, depth) ? Json() : std::move(value);
}

std::string to_line(const Json& value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string to_ascii(const Json& value) {
    return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Json text_or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

} // namespace drover

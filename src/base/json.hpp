#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

namespace drover {

using Json = nlohmann::json;

/// For untrusted input, which may hold no list or inner object, so that its size alone bounds the cost.
/// Gives null for any other input that is valid JSON. Throws Json::exception.
Json parse_flat_object(std::string_view text);

/// For untrusted input that may be nested up to `depth`. To copy or print a deep value would overflow the
/// stack. Gives null for any other input.
Json parse_shallow(std::string_view text, int depth);

/// One line, with its line break, for another process. Bytes that are not UTF-8 are replaced.
std::string to_line(const Json& value);

/// The same without a line break, and with all but ASCII escaped, so that it is safe on a terminal.
std::string to_ascii(const Json& value);

/// Null for an empty text.
Json text_or_null(const std::string& text);

} // namespace drover

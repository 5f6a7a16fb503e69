#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace drover {

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
/// Like lower(), but for all of Unicode.
std::string fold_case(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

struct TextWidth {
    std::size_t bytes = 0;
    std::size_t columns = 0;
};

/// Of the longest start of `text` that fits so many columns of a terminal.
TextWidth measure_width(std::string_view text, std::size_t most_columns = SIZE_MAX);

/// In `pattern`, `*` stands for any run of characters, and nothing else is special.
bool matches(std::string_view pattern, const std::string& text);

/// "1 worker", "2 workers".
std::string count_of(long count, std::string_view noun);

/// Escapes control characters, so that a user's text can neither steer a terminal nor forge a log line.
/// Bytes that are not UTF-8 are escaped too, so the result is safe in JSON.
std::string printable(std::string_view text);

/// The same, but line breaks stay.
std::string printable_lines(std::string_view text);

/// Artisan colours a part of its errors even into a pipe.
std::string without_colours(const std::string& text);

} // namespace drover

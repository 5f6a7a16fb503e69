#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <regex>

#include <fmt/core.h>
#include <fnmatch.h>
#include <utf8proc.h>

namespace drover {
namespace {

struct Character {
    utf8proc_int32_t code = '?';
    std::size_t length = 1;
    bool is_malformed = true;
};

/// The C library's functions would need a locale, which a static build cannot load.
Character first_character(std::string_view text) {
    utf8proc_int32_t code = 0;
    const auto length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    return length > 0 ? Character{code, static_cast<std::size_t>(length), false} : Character();
}

} // namespace

std::string_view trim(std::string_view text) {
    const auto first = text.find_first_not_of(" \t\r\n");
    if (first == std::string_view::npos)
        return {};
    return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::string lower(std::string_view text) {
    std::string result(text);
    std::ranges::transform(result, result.begin(), [](unsigned char c) { return std::tolower(c); });
    return result;
}

std::string fold_case(std::string_view text) {
    if (std::ranges::all_of(text, [](unsigned char c) { return c < 128; }))
        return lower(text);
    std::string folded;
    while (!text.empty()) {
        const Character character = first_character(text);
        std::array<utf8proc_uint8_t, 4> bytes{};
        const auto length = utf8proc_encode_char(utf8proc_tolower(character.code), bytes.data());
        folded.append(bytes.begin(), bytes.begin() + length);
        text.remove_prefix(character.length);
    }
    return folded;
}

TextWidth measure_width(std::string_view text, std::size_t most_columns) {
    TextWidth width;
    while (width.bytes < text.size()) {
        const Character character = first_character(text.substr(width.bytes));
        const auto columns = static_cast<std::size_t>(utf8proc_charwidth(character.code));
        if (width.columns + columns > most_columns)
            break;
        width.bytes += character.length;
        width.columns += columns;
    }
    return width;
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        parts.emplace_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    parts.emplace_back(text);
    return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    std::string result;
    for (const auto& part : parts) {
        if (&part != parts.data())
            result += separator;
        result += part;
    }
    return result;
}

bool matches(std::string_view pattern, const std::string& text) {
    if (pattern.find('*') == std::string_view::npos)
        return pattern == text;
    std::string glob;
    for (const char c : pattern)
        glob += c == '*' ? std::string(1, c) : std::string{'\\', c};
    return fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

std::string count_of(long count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
    std::string result;
    result.reserve(text.size());
    while (!text.empty()) {
        const auto [code, length, is_malformed] = first_character(text);
        const bool is_ascii_control = (code < 0x20 && code != '\t') || code == 0x7f;
        // Terminals also obey the C1 controls.
        const bool is_c1_control = code >= 0x80 && code < 0xa0;
        if (is_malformed || is_ascii_control)
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
        else if (is_c1_control)
            result += fmt::format("\\u{:04x}", code);
        else
            result += text.substr(0, length);
        text.remove_prefix(length);
    }
    return result;
}

std::string without_colours(const std::string& text) {
    static const std::regex colour("\x1b\\[[0-9;]{0,20}m");
    return std::regex_replace(text, colour, "");
}

std::string printable_lines(std::string_view text) {
    auto lines = split(text, '\n');
    std::ranges::transform(lines, lines.begin(), printable);
    return join(lines, "\n");
}

} // namespace drover

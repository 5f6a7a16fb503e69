#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <clocale>
#include <cwctype>

#include <fmt/core.h>
#include <fnmatch.h>

namespace drover {
namespace {

/// The length of the UTF-8 character that `text` starts with, or 0 if it is malformed.
std::size_t character_length(std::string_view text) {
    const auto byte = [&](std::size_t i) {
        return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
    };
    const int lead = byte(0);
    if (lead < 0x80)
        return 1;
    // The second byte's range rules out overlong forms, surrogates and what lies past Unicode.
    int least = 0x80;
    int most = 0xbf;
    if (lead == 0xe0)
        least = 0xa0;
    else if (lead == 0xf0)
        least = 0x90;
    else if (lead == 0xed)
        most = 0x9f;
    else if (lead == 0xf4)
        most = 0x8f;
    if (lead < 0xc2 || lead > 0xf4 || byte(1) < least || byte(1) > most)
        return 0;
    std::size_t length = 4;
    if (lead < 0xe0)
        length = 2;
    else if (lead < 0xf0)
        length = 3;
    for (std::size_t i = 2; i < length; ++i) {
        if ((byte(i) & 0xc0) != 0x80)
            return 0;
    }
    return length;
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
    static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    const locale_t usual = uselocale(unicode);
    std::string folded;
    while (!text.empty()) {
        wchar_t character = L'?';
        text.remove_prefix(
            static_cast<std::size_t>(std::max(1, std::mbtowc(&character, text.data(), text.size()))));
        std::array<char, MB_LEN_MAX> bytes{};
        const int length =
            std::wctomb(bytes.data(), static_cast<wchar_t>(std::towlower(static_cast<wint_t>(character))));
        folded.append(bytes.data(), static_cast<std::size_t>(std::max(0, length)));
    }
    uselocale(usual);
    return folded;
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
        const auto length = character_length(text);
        const auto byte = static_cast<unsigned char>(text[0]);
        const bool is_ascii_control = (byte < 0x20 && byte != '\t') || byte == 0x7f;
        // Terminals also obey the C1 controls, U+0080 to U+009F.
        const bool is_c1_control = length == 2 && byte == 0xc2 && static_cast<unsigned char>(text[1]) < 0xa0;
        if (length == 0 || is_ascii_control)
            result += fmt::format("\\x{:02x}", byte);
        else if (is_c1_control)
            result += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[1]));
        else
            result += text.substr(0, length);
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return result;
}

std::string printable_lines(std::string_view text) {
    auto lines = split(text, '\n');
    std::ranges::transform(lines, lines.begin(), printable);
    return join(lines, "\n");
}

} // namespace drover

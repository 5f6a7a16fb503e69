#include "setup/import/supervisor/ini.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "setup/draft.hpp"

namespace drover::setup {
namespace {

constexpr std::size_t section_limit = 2'000;

/// As in Supervisor, a comment can start even inside quotes.
std::string_view without_comment(std::string_view line) {
    for (std::size_t i = 0; i < line.size(); ++i) {
        if ((line[i] == ';' || line[i] == '#') && (i == 0 || line[i - 1] == ' ' || line[i - 1] == '\t'))
            return line.substr(0, i);
    }
    return line;
}

} // namespace

void parse_ini(std::string_view text, const std::string& file, std::vector<IniSection>& sections) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    if (text.starts_with(byte_order_mark))
        text.remove_prefix(byte_order_mark.size());
    IniSection* section = nullptr;
    IniValue* value = nullptr;
    std::size_t key_indent = 0;
    int number = 0;
    const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
    for (const auto& whole : split(text, line_end)) {
        ++number;
        const auto place = [&] { return fmt::format("{}:{}", file, number); };
        // A line may hold a secret, so no message quotes one.
        const auto refusal = [&](const char* why) { return InputError(fmt::format("{}: {}", place(), why)); };
        const auto line = trim(without_comment(whole));
        if (line.empty())
            continue;
        if (printable(line) != line)
            throw refusal("holds a control character, or is not UTF-8; save it as plain UTF-8 text");
        const auto indent = whole.find_first_not_of(" \t");
        if (value && indent > key_indent) {
            value->text.append(value->text.empty() ? "" : "\n").append(line);
            continue;
        }
        key_indent = indent;
        if (const auto end = line.rfind(']'); line[0] == '[' && end != std::string_view::npos) {
            const std::string name(line.substr(1, end - 1));
            const auto found = std::ranges::find(sections, name, &IniSection::name);
            if (found != sections.end())
                section = &*found;
            else
                section = &sections.emplace_back(IniSection{name, place()});
            value = nullptr;
            if (sections.size() > section_limit)
                throw refusal("more than 2000 sections in all; import fewer files at once");
            continue;
        }
        const auto separator = line.find_first_of("=:");
        if (!section)
            throw refusal("expected a section such as [program:worker]; is this a file of Supervisor's?");
        if (separator == std::string_view::npos || separator == 0)
            throw refusal("expected key=value; to continue the line above, indent this one");
        value = &section->values[lower(trim(line.substr(0, separator)))];
        *value = {std::string(trim(line.substr(separator + 1))), file, number};
    }
}

} // namespace drover::setup

#include "setup/import/supervisor/values.hpp"

#include <cctype>

#include <fmt/core.h>

#include "config/program.hpp"
#include "config/values.hpp"
#include "config/yaml/document.hpp"
#include "config/yaml/variables.hpp"
#include "setup/draft.hpp"

namespace drover::setup {
namespace {

/// `format` is what stands between the name and the conversion's letter, such as `02`.
std::string padded(const std::string& value, std::string_view format, char conversion) {
    if (format.empty())
        return value;
    if (value == std::string{instance_mark})
        return {padded_instance_mark};
    const auto width = config::parse_integer(format);
    if (!width || *width < 0 || *width > 99 || has_variable(value))
        throw InputError(
            "this `%` format cannot be imported; write %(name)s, or a width such as %(process_num)02d");
    const auto size = static_cast<std::size_t>(*width);
    const char filler = format[0] == '0' && conversion != 's' ? '0' : ' ';
    return std::string(size - std::min(size, value.size()), filler) + value;
}

bool is_word_byte(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) ||
           (c >= variable_start && c <= padded_instance_mark) ||
           std::string_view("_/.+-():").find(c) != std::string_view::npos;
}

/// As Python's shlex does it outside POSIX mode: a quote counts only at the start of a token.
std::vector<std::string> tokens_of(std::string_view text, bool& lossy) {
    const auto is_quote = [](char c) { return c == '"' || c == '\''; };
    std::vector<std::string> tokens;
    while (!text.empty()) {
        std::size_t length = 1;
        if (text[0] == '#') {
            length = std::min(text.size(), text.find('\n'));
            lossy = true;
        } else if (is_quote(text[0])) {
            const auto closing_quote = text.find(text[0], 1);
            if (closing_quote == std::string_view::npos)
                throw InputError(
                    "a quote is never closed; a `;` or `#` after a space starts a comment, even in quotes");
            length = closing_quote + 1;
        } else {
            const auto continues = [&](char c) {
                const bool is_utf8_continuation = (c & 0xc0) == 0x80;
                return is_word_byte(text[0]) ? is_word_byte(c) || is_quote(c) : is_utf8_continuation;
            };
            while (length < text.size() && continues(text[length]))
                ++length;
        }
        if (text[0] != '#' && !std::isspace(static_cast<unsigned char>(text[0])))
            tokens.emplace_back(text.substr(0, length));
        text.remove_prefix(length);
    }
    return tokens;
}

} // namespace

std::string marked_variable(const std::string& name) {
    return variable_start + name + variable_end;
}

bool has_variable(const std::string& text) {
    return text.find(variable_start) != std::string::npos;
}

std::string expand_percent(std::string_view text, const Variables& names) {
    std::string result;
    for (auto at = text.find('%'); at != std::string_view::npos; at = text.find('%')) {
        result += text.substr(0, at);
        text.remove_prefix(at + 1);
        if (text.starts_with('%')) {
            result += '%';
            text.remove_prefix(1);
            continue;
        }
        const auto close = text.find(')');
        const auto letter = text.find_first_of("sdi", close);
        if (!text.starts_with('(') || letter == std::string_view::npos)
            throw InputError("Supervisor refuses a `%` that starts no %(name)s; write `%%`");
        const std::string name(text.substr(1, close - 1));
        const auto known = names.find(name);
        if (known == names.end() && !(name.starts_with("ENV_") && config::is_variable_name(name.substr(4))))
            throw InputError(
                fmt::format("Supervisor has no %({}) here; a variable is %(ENV_NAME)s", name.substr(0, 60)));
        result += padded(known != names.end() ? known->second : marked_variable(name.substr(4)),
                         text.substr(close + 1, letter - close - 1), text[letter]);
        text.remove_prefix(letter + 1);
        if (result.size() > config::file_size_limit)
            throw InputError("larger than 1 MiB once it is expanded; shorten it");
    }
    return result.append(text);
}

Variables parse_environment(std::string_view text, bool& lossy) {
    const auto tokens = tokens_of(text, lossy);
    Variables variables;
    constexpr std::size_t tokens_per_variable = 4; // the name, `=`, the value and `,`
    for (std::size_t i = 0; i < tokens.size(); i += tokens_per_variable) {
        if (i + 2 >= tokens.size() || tokens[i + 1] != "=" || has_variable(tokens[i]))
            throw InputError(
                R"(expected A="one",B="two"; put each value in quotes, and commas between them)");
        const auto& value = tokens[i + 2];
        const auto first = value.find_first_not_of("'\"");
        variables[tokens[i]] =
            first == std::string::npos ? "" : value.substr(first, value.find_last_not_of("'\"") - first + 1);
        lossy = lossy || (i + 3 < tokens.size() && tokens[i + 3] != ",");
    }
    return variables;
}

std::string unmarked(const std::string& text) {
    std::string result;
    for (const char c : literal(text)) {
        if (c == variable_start)
            result += "${";
        else if (c == instance_mark || c == padded_instance_mark)
            result += config::instance_placeholder;
        else
            result += c == variable_end ? '}' : c;
    }
    return result;
}

} // namespace drover::setup

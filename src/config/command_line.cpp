#include "config/command_line.hpp"

namespace drover::config {

CommandLine split_command(std::string_view text, Quoting quoting, const std::vector<bool>& inserted) {
    const auto is_in = [](std::string_view set, char c) { return set.find(c) != std::string_view::npos; };
    const bool posix = quoting == Quoting::posix;
    CommandLine line;
    bool in_word = false;
    const auto word = [&]() -> std::string& {
        if (!in_word)
            line.words.emplace_back();
        in_word = true;
        return line.words.back();
    };
    const std::string_view escapable_in_quotes = posix ? "\"\\$`\n" : "\"\\";
    char quote = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        const bool written = i >= inserted.size() || !inserted[i];
        if (!quote && is_in(" \t\r\n", c)) {
            in_word = false;
        } else if (written && (quote ? c == quote : is_in("'\"", c))) {
            quote = quote ? '\0' : c;
            word(); // Even empty quotes make a word.
        } else if (written && c == '\\' && quote != '\'') {
            ++i;
            if (i == text.size())
                line.unfinished = true;
            else if (quote && !is_in(escapable_in_quotes, text[i]))
                word() += {c, text[i]};
            else if (!posix || text[i] != '\n')
                word() += text[i];
        } else {
            if (written && !quote && !line.shell_operator && is_in("|&;<>()`", c))
                line.shell_operator = c;
            word() += c;
        }
    }
    line.unfinished = line.unfinished || quote;
    return line;
}

} // namespace drover::config

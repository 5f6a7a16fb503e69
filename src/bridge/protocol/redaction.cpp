#include "bridge/protocol/redaction.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace drover::bridge {
namespace {

constexpr std::size_t shortest_key = 16;

bool is_ascii_digit(char c) {
    return c >= '0' && c <= '9';
}

bool is_name_character(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' ||
           static_cast<unsigned char>(c) > 127;
}

class SqlRedactor {
public:
    SqlRedactor(std::string_view sql, std::string_view driver)
        : rest_(sql), is_mysql_(driver == "mysql" || driver == "mariadb"), is_postgres_(driver == "pgsql") {}

    std::string run() {
        while (!rest_.empty())
            take_token();
        return std::string(trim(shown_));
    }

private:
    void take_token() {
        const char first = rest_[0];
        if (rest_.starts_with("/*"))
            return replace(end_of("*/", 2), "");
        if (rest_.starts_with("--") || (is_mysql_ && first == '#'))
            return replace(end_of("\n", 1), shown_.ends_with(' ') ? "" : " ");
        if (first == '\'' || (first == '"' && is_mysql_))
            return replace(quoted_length(is_mysql_ || follows_escape_mark()), "?");
        if (first == '"' || first == '`')
            return take_quoted_name();
        if (const auto quote = dollar_quote(); !quote.empty())
            return replace(end_of(quote, quote.size()), "?");
        if (is_ascii_digit(first))
            return replace(run_length("."), "?");
        if (std::isspace(static_cast<unsigned char>(first)) != 0)
            return replace(1, shown_.ends_with(' ') ? "" : " ");
        keep(is_name_character(first) ? run_length("") : 1);
    }

    /// SQLite takes a name in double quotes for a text if there is no such column. Laravel compares a column
    /// only with one whose table it names.
    void take_quoted_name() {
        const std::size_t length = quoted_length(false);
        const auto before = lower(trim(shown_));
        const bool is_compared = before.ends_with('=') || before.ends_with(" like") || is_after_values();
        const bool may_be_text = rest_[0] == '"' && !is_postgres_ && !rest_.substr(length).starts_with('.') &&
                                 !before.ends_with('.');
        if (is_compared && may_be_text)
            return replace(length, "?");
        keep(length);
    }

    /// Whether this is inside the list that follows `values` or `in`, which holds no names.
    [[nodiscard]] bool is_after_values() const {
        const auto list = lower(shown_.substr(std::min(shown_.rfind('('), shown_.size())));
        const auto before = lower(trim(shown_.substr(0, shown_.rfind('('))));
        const bool is_plain_list = list.find_first_not_of("(?, nul") == std::string::npos;
        return is_plain_list &&
               (before.ends_with("values") || before.ends_with(" in") || before.ends_with("),"));
    }

    /// PostgreSQL's `E'...'`.
    [[nodiscard]] bool follows_escape_mark() const {
        const auto size = shown_.size();
        return is_postgres_ && lower(shown_).ends_with('e') &&
               (size == 1 || !is_name_character(shown_[size - 2]));
    }

    /// PostgreSQL's `$$` or `$name$`, if one is next.
    [[nodiscard]] std::string_view dollar_quote() const {
        if (!is_postgres_ || rest_[0] != '$')
            return {};
        const std::size_t length = run_length("");
        return rest_.substr(length).starts_with('$') ? rest_.substr(0, length + 1) : std::string_view();
    }

    /// A doubled quote stands for itself.
    [[nodiscard]] std::size_t quoted_length(bool has_escapes) const {
        for (std::size_t at = 1; at < rest_.size(); ++at) {
            const bool is_doubled =
                rest_[at] == rest_[0] && at + 1 < rest_.size() && rest_[at + 1] == rest_[0];
            if (is_doubled || (has_escapes && rest_[at] == '\\'))
                ++at;
            else if (rest_[at] == rest_[0])
                return at + 1;
        }
        return rest_.size();
    }

    /// Of the next character, and of those after it that are in a name or among `others`.
    [[nodiscard]] std::size_t run_length(std::string_view others) const {
        const auto goes_on = [&](char c) {
            return is_name_character(c) || others.find(c) != std::string_view::npos;
        };
        return static_cast<std::size_t>(std::find_if_not(rest_.begin() + 1, rest_.end(), goes_on) -
                                        rest_.begin());
    }

    [[nodiscard]] std::size_t end_of(std::string_view mark, std::size_t from) const {
        const auto found = rest_.find(mark, from);
        return found == std::string_view::npos ? rest_.size() : found + mark.size();
    }

    void keep(std::size_t length) { replace(length, rest_.substr(0, length)); }

    void replace(std::size_t length, std::string_view with) {
        shown_ += with;
        rest_.remove_prefix(length);
    }

    std::string_view rest_;
    std::string shown_;
    bool is_mysql_;
    bool is_postgres_;
};

/// A long name of a route is words in one letter case, or in camel case.
bool looks_like_key(const std::string& part) {
    const auto digits = std::ranges::count_if(part, is_ascii_digit);
    const auto capitals = std::ranges::count_if(part, [](char c) { return c >= 'A' && c <= 'Z'; });
    const bool has_words = part.find_first_of("-_.") != std::string::npos || capitals > 0;
    const bool is_long = part.size() >= shortest_key;
    return part.find_first_of(":=;@") != std::string::npos ||
           (is_long && (digits > 1 || 4 * capitals > std::ssize(part) || (!has_words && part.size() > 20)));
}

} // namespace

std::string without_values(std::string_view sql, std::string_view driver) {
    return SqlRedactor(sql, driver).run();
}

std::string without_secrets(std::string_view path) {
    auto parts = split(path, '/');
    std::ranges::replace_if(parts, looks_like_key, "*");
    return path.empty() ? "/" : join(parts, "/");
}

} // namespace drover::bridge

#include "config/values.hpp"

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstring>
#include <map>
#include <numeric>

#include "base/text.hpp"

namespace drover::config {
namespace {

using Units = std::map<std::string, double, std::less<>>;

/// Takes a number and its unit off the front of `text`.
std::optional<double> take_quantity(std::string_view& text, const Units& units) {
    if (text.empty() || text[0] < '0' || text[0] > '9')
        return std::nullopt;
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    text.remove_prefix(static_cast<std::size_t>(end - text.begin()));
    const auto unit = text.substr(0, text.find_first_of("0123456789"));
    text.remove_prefix(unit.size());
    const auto found = units.find(lower(trim(unit)));
    if (error != std::errc() || found == units.end() || (found->first.empty() && !text.empty()))
        return std::nullopt;
    return number * found->second;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0];
        ++row[0];
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const auto replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

} // namespace

std::optional<long> parse_integer(std::string_view text) {
    text = trim(text);
    if (text.starts_with('+') && !text.starts_with("+-"))
        text.remove_prefix(1);
    long number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<bool> parse_boolean(std::string_view text) {
    const auto word = lower(trim(text));
    if (word == "true" || word == "yes" || word == "on" || word == "1")
        return true;
    if (word == "false" || word == "no" || word == "off" || word == "0")
        return false;
    return std::nullopt;
}

std::optional<Seconds> parse_duration(std::string_view text) {
    static const Units units{{"", 1},         {"ms", 0.001},   {"s", 1},       {"sec", 1},
                             {"second", 1},   {"seconds", 1},  {"m", 60},      {"min", 60},
                             {"minute", 60},  {"minutes", 60}, {"h", 3600},    {"hour", 3600},
                             {"hours", 3600}, {"d", 86400},    {"day", 86400}, {"days", 86400}};
    text = trim(text);
    auto total = take_quantity(text, units);
    if (!total)
        return std::nullopt;
    while (!text.empty()) {
        // The last part needs a unit, because `1h30` could mean minutes or seconds.
        const bool ends_in_digit = text.back() >= '0' && text.back() <= '9';
        if (ends_in_digit)
            return std::nullopt;
        const auto more = take_quantity(text, units);
        if (!more)
            return std::nullopt;
        *total += *more;
    }
    constexpr Seconds year = 365.0 * 86400;
    return *total <= year ? total : std::nullopt;
}

std::optional<Bytes> parse_size(std::string_view text) {
    constexpr double k = 1024;
    static const Units units{{"", k * k},       {"k", k},          {"kb", k},      {"kib", k},
                             {"m", k * k},      {"mb", k * k},     {"mib", k * k}, {"g", k * k * k},
                             {"gb", k * k * k}, {"gib", k * k * k}};
    text = trim(text);
    const auto size = take_quantity(text, units);
    constexpr double terabyte = k * k * k * k;
    if (!size || !text.empty() || *size > terabyte)
        return std::nullopt;
    return static_cast<Bytes>(*size);
}

std::optional<int> parse_signal(std::string_view text) {
    const auto word = lower(trim(text));
    for (int number = 1; number < NSIG; ++number) {
        const char* name = sigabbrev_np(number);
        if (parse_integer(word) == number || (name && (word == lower(name) || word == "sig" + lower(name))))
            return number;
    }
    return std::nullopt;
}

std::optional<int> parse_umask(std::string_view text) {
    text = trim(text);
    if (text.starts_with("0o"))
        text.remove_prefix(2);
    int mask = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), mask, 8);
    return error == std::errc() && end == text.end() && mask >= 0 && mask <= 0777 ? std::optional(mask)
                                                                                  : std::nullopt;
}

std::string class_pattern(std::string_view text) {
    text = trim(text);
    if (text.starts_with('\\'))
        text.remove_prefix(1);
    if (text.ends_with("::class"))
        text.remove_suffix(std::string_view("::class").size());
    // In YAML without double quotes, and in a shell's single ones, a doubled backslash stays doubled.
    std::string pattern;
    std::ranges::unique_copy(text, std::back_inserter(pattern),
                             [](char first, char second) { return first == '\\' && second == '\\'; });
    return pattern;
}

std::string class_pattern_error(const std::string& pattern) {
    constexpr std::size_t longest = 300;
    if (pattern.empty() || pattern.size() > longest || printable(pattern) != pattern)
        return "a class's name needs 1 to 300 printable characters, in UTF-8";
    return "";
}

std::string fold_key(std::string_view key) {
    auto folded = lower(key);
    std::erase_if(folded, [](char c) { return c == '_' || c == '-' || c == ' '; });
    return folded;
}

std::optional<std::string> closest(std::string_view word, const std::vector<std::string>& choices) {
    const auto folded = fold_key(word.substr(0, 64));
    std::optional<std::string> best;
    std::size_t best_distance = std::max<std::size_t>(2, folded.size() / 3) + 1;
    for (const auto& choice : choices) {
        const auto candidate = fold_key(choice);
        const bool shortened = folded.size() >= 3 && candidate.starts_with(folded);
        const auto distance = std::min(edit_distance(folded, candidate), shortened ? 2 : best_distance);
        if (distance < best_distance) {
            best = choice;
            best_distance = distance;
        }
    }
    return best;
}

} // namespace drover::config

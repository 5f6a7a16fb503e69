#include "setup/pool_draft.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"

namespace drover::setup {
namespace {

/// Whether the text is a plain number, up to `most`, and short enough for every limit that the loader has.
bool is_amount(std::string_view text, double most, bool fraction) {
    return !text.empty() && text.size() < 12 && text[0] != '.' &&
           std::ranges::count(text, '.') <= (fraction ? 1 : 0) &&
           text.find_first_not_of("0123456789.") == std::string_view::npos &&
           std::stod(std::string(text)) <= most;
}

} // namespace

std::vector<std::string> queue_names(const std::string& list, const std::string& subject, Draft& draft) {
    std::vector<std::string> names;
    bool dropped = false;
    for (const auto& written : split(list, ',')) {
        const auto name = unmarked(std::string(trim(written)));
        if (name.empty() || std::ranges::count(names, name) > 0)
            continue;
        constexpr std::size_t longest_name = 200;
        if (name.size() > longest_name || printable(name) != name || name.find('*') != std::string::npos) {
            draft.note(subject, fmt::format("the queue `{}` is left out: a name has up to 200 printable "
                                            "bytes, and `*` makes it a pattern",
                                            name.substr(0, 60)));
            dropped = true;
            continue;
        }
        if (trim(written) != written)
            draft.note(
                subject,
                fmt::format(
                    "Laravel kept the space beside `{}`, and so never served that queue; this pool does",
                    name));
        names.push_back(name);
    }
    if (dropped && names.empty())
        draft.note(subject, "no queue is left, so the pool serves its connection's default queue; set "
                            "`queues`, or remove the pool");
    return names;
}

void add_work_options(const Variables& options, Item& pool, const std::string& subject, Draft& draft,
                      const Variables& spellings) {
    constexpr double year = 365.0 * 86400;
    struct Mapping {
        std::string option;
        const char* key;
        const char* unit;
        double most;
    };
    static const std::vector<Mapping> mappings{
        {"timeout", "timeout", "s", year}, {"tries", "tries", "", 1e9},
        {"backoff", "backoff", "s", year}, {"sleep", "sleep", "s", year},
        {"rest", "rest", "s", year},       {"memory", "memory", "M", 1024 * 1024},
        {"max-jobs", "max_jobs", "", 1e9}, {"max-time", "max_time", "s", year}};
    for (const auto& mapping : mappings) {
        const auto& option = mapping.option;
        if (!options.contains(option))
            continue;
        const auto& value = options.at(option);
        auto parts = option == "backoff" ? split(value, ',') : std::vector{value};
        bool usable = true;
        for (auto& part : parts) {
            // PHP reads `512M` as 512.
            if (option == "memory" && lower(part).ends_with('m'))
                part.pop_back();
            part = trim(part);
            const bool allows_fraction = option == "sleep" || option == "rest";
            if (!has_variable(part) && !is_amount(part, mapping.most, allows_fraction))
                usable = false;
            if (!has_variable(part) && part != "0")
                part += mapping.unit;
            part = unmarked(part);
        }
        const auto shown = unmarked(value.substr(0, 60));
        auto written = fmt::format("--{}={}", option, shown);
        if (spellings.contains(option))
            written = fmt::format("`{}` ({})", spellings.at(option), shown.empty() ? "null or empty" : shown);
        if (!usable)
            draft.note(subject, fmt::format("{} is left out: it is no number that Drover takes; set `{}`",
                                            written, mapping.key));
        else if (parts.size() > 1)
            pool.set_list(mapping.key, parts);
        else
            pool.set(mapping.key, parts[0], option == "tries" && value == "0" ? "unlimited" : "");
    }
}

} // namespace drover::setup

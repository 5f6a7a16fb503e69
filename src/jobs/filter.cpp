#include "jobs/filter.hpp"

#include <chrono>
#include <cmath>
#include <regex>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/values.hpp"

namespace drover::jobs {
namespace {

constexpr std::size_t longest_moment = 40;
constexpr int seconds_in_day = 86'400;

std::optional<Seconds> parse_date(const std::string& text, DayEdge edge) {
    static const std::regex form(R"((\d{4})-(\d\d)-(\d\d))"
                                 R"((?:[t ]([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.\d+)?)?)?)"
                                 R"( ?(?:z|utc|([+-])([01]\d):?([0-5]\d))?)");
    std::smatch parts;
    if (!std::regex_match(text, parts, form))
        return std::nullopt;
    const auto number = [&](std::size_t n) { return parts[n].matched ? std::stoi(parts[n]) : 0; };
    const auto date = std::chrono::year(number(1)) / number(2) / number(3);
    if (!date.ok())
        return std::nullopt;

    const auto days = static_cast<Seconds>(std::chrono::sys_days(date).time_since_epoch().count());
    const bool is_end_of_day = !parts[4].matched && edge == DayEdge::end;
    const int time_of_day =
        is_end_of_day ? seconds_in_day - 1 : number(4) * 3600 + number(5) * 60 + number(6);
    const int zone = (parts[7] == "-" ? -1 : 1) * (number(8) * 3600 + number(9) * 60);
    return days * seconds_in_day + time_of_day - zone;
}

} // namespace

std::optional<Seconds> parse_moment(std::string_view text, DayEdge edge, Seconds unix_time) {
    const auto folded = lower(std::string(trim(text)));
    // A bare number could be seconds, a year or a Unix time, and `1M` could be a month.
    if (folded.size() > longest_moment || config::parse_integer(folded) || trim(text).ends_with('M'))
        return std::nullopt;
    if (const auto age = config::parse_duration(folded))
        return std::floor(unix_time - *age);
    return parse_date(folded, edge);
}

control::Request with_unix_times(control::Request request, Seconds unix_time) {
    for (const auto& [name, edge] : {std::pair("since", DayEdge::start), std::pair("until", DayEdge::end)}) {
        if (request.option(name).empty())
            continue;
        const auto moment = parse_moment(request.option(name), edge, unix_time);
        if (!moment)
            throw control::CommandError(control::bad_usage,
                                        fmt::format("`{}` is an age such as 90m or 30d, up to 365d, or a "
                                                    "time such as 2030-01-31 or 2030-01-31T14:00Z",
                                                    name));
        request.options[name] = fmt::format("{:.0f}", *moment);
    }
    return request;
}

Options checked_options(const control::Request& request, Seconds unix_time) {
    static const std::set<std::string> states{"ready", "delayed", "running", "ended"};
    Options options = with_unix_times(request, unix_time).options;
    std::erase_if(options, [](const auto& entry) { return entry.second.empty(); });
    for (const char* name : {"state", "by"}) {
        if (options.contains(name))
            options[name] = lower(options[name]);
    }
    // An empty one would pick every job.
    if (const auto job_class = config::class_pattern(request.option("class")); !job_class.empty())
        options["class"] = job_class;
    if (options.contains("state") && !states.contains(options["state"]))
        throw control::CommandError(
            control::bad_usage,
            "`state` is ready, delayed, running or ended; `drover failed` has the failed jobs");
    return options;
}

} // namespace drover::jobs

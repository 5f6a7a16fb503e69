#include "policy/schedule/minutes.hpp"

#include <algorithm>
#include <cmath>

namespace drover::policy {
namespace {

constexpr Seconds minute_length = 60;
/// For a stop that has waited long. Laravel remembers for an hour which server has run a task, so this must
/// stay below that.
constexpr Minute longest_catch_up = 45;
/// A longer step back corrects a clock that was wrong, as it does for cron.
constexpr Minute longest_repeat = 180;

bool is_short_step_back(const MinuteRecord& record, Minute now) {
    return now < record.last && record.last - now <= longest_repeat;
}

} // namespace

Minute minute_at(Seconds unix_time) {
    return static_cast<Minute>(std::floor(unix_time / minute_length));
}

Seconds start_of(Minute minute) {
    return static_cast<Seconds>(minute) * minute_length;
}

std::optional<DueMinutes> due_minutes(const MinuteRecord& record, Minute now) {
    const bool is_waited_out = now <= record.last && record.last - now <= longest_gap;
    const bool is_before_boot = now < record.not_before && record.not_before - now <= longest_gap;
    if (record.last == 0 || is_waited_out || is_before_boot)
        return std::nullopt;
    const auto was_run = [now](Minute from, Minute to) { return from <= now && now <= to; };
    DueMinutes due{.first = now,
                   .last = now,
                   .previous = record.last,
                   .is_repeat = was_run(record.repeated_from, record.repeated_to)};
    if (now < record.last) {
        due.is_repeat |= is_short_step_back(record, now) && was_run(record.unbroken_since, record.last);
        return due;
    }
    if (now - std::max(record.last, record.stopping_until) > longest_gap)
        return due;
    due.first = std::max({record.last + 1, now - longest_catch_up, std::min(record.not_before, now)});
    if (!due.is_repeat && record.repeated_from <= due.first && record.repeated_to < now)
        due.first = std::max(due.first, record.repeated_to + 1);
    return due;
}

void minutes_started(MinuteRecord& record, const DueMinutes& minutes) {
    if (is_short_step_back(record, minutes.last)) {
        const bool is_repeating = record.repeated_to > record.last;
        record.repeated_from =
            is_repeating ? std::min(record.repeated_from, record.unbroken_since) : record.unbroken_since;
        record.repeated_to = is_repeating ? record.repeated_to : record.last;
    } else if (minutes.last < record.last || minutes.last > record.repeated_to + longest_gap) {
        record.repeated_from = 0;
        record.repeated_to = 0;
    }
    if (minutes.first != minutes.previous + 1 || record.unbroken_since == 0)
        record.unbroken_since = minutes.first;
    // After a step back, these would lie in the future.
    record.stopping_until = std::min(record.stopping_until, minutes.last);
    record.not_before = std::min(record.not_before, minutes.first);
    record.last = minutes.last;
}

void minutes_not_run(MinuteRecord& record, const DueMinutes& minutes) {
    if (record.last == minutes.last)
        record.last = std::min(minutes.previous, minutes.first - 1);
}

} // namespace drover::policy

#pragma once
// The filters that pick jobs, in the terminal and in the API.

#include <array>
#include <optional>

#include "base/units.hpp"
#include "control/protocol.hpp"
#include "jobs/query.hpp"

namespace drover::jobs {

inline constexpr std::array filter_names{"class", "queue", "tag", "error", "since", "until", "search"};

/// Which end of a whole day a date without a time stands for.
enum class DayEdge { start, end };

/// Reads an age such as `2h`, or a date with an optional time and zone. Without a zone it is in UTC, as all
/// that Drover prints. Gives Unix seconds.
std::optional<Seconds> parse_moment(std::string_view text, DayEdge edge, Seconds unix_time);

/// The request with its `since` and `until` in Unix seconds. Throws control::CommandError.
control::Request with_unix_times(control::Request request, Seconds unix_time);

/// The options of a request about jobs that have a value, with its times in Unix seconds and its `state` in
/// lower case. Throws control::CommandError.
Options checked_options(const control::Request& request, Seconds unix_time);

} // namespace drover::jobs

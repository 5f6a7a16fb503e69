#pragma once

#include <cstdint>
#include <string>

namespace drover {

/// A span of time, or a point on the monotonic clock.
using Seconds = double;
using Bytes = std::int64_t;

/// A point before anything that has happened.
constexpr Seconds long_ago = -1e9;
constexpr Bytes megabyte = Bytes{1024} * 1024;

std::string format_duration(Seconds span);
std::string format_size(Bytes size);

} // namespace drover

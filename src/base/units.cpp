#include "base/units.hpp"

#include <fmt/core.h>

namespace drover {

std::string format_duration(Seconds span) {
    const auto whole = static_cast<std::int64_t>(span);
    if (span < 1)
        return fmt::format("{:.0f}ms", span * 1000);
    if (span < 60)
        return fmt::format("{:.3g}s", span);
    if (span < 3600)
        return fmt::format("{}m{:02}s", whole / 60, whole % 60);
    if (span < 86400)
        return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
    return fmt::format("{}d{:02}h", whole / 86400, whole / 3600 % 24);
}

std::string format_size(Bytes size) {
    return fmt::format("{}M", (size + megabyte / 2) / megabyte);
}

} // namespace drover

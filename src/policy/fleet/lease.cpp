#include "policy/fleet/lease.hpp"

#include <algorithm>

namespace drover::policy {
namespace {

/// A trickle of jobs then needs no round trip for each.
constexpr Seconds kept_for = 1;
/// A grant that has gone unused for the first is left to other hosts for the second.
constexpr Seconds longest_unused = 5;
constexpr Seconds rest = 2.5;

} // namespace

void Lease::want(int slots, int now_held, int in_use, Seconds now) {
    held = now_held;
    if (slots >= granted)
        needed_at = now;
    wanted = now - needed_at < kept_for ? std::max(slots, granted) : slots;
    const Seconds unused_for = now - unused_since;
    if (unused_since == long_ago)
        unused_since = granted > in_use ? now : long_ago;
    else if (unused_for < longest_unused ? granted <= in_use : unused_for > longest_unused + rest)
        unused_since = long_ago;
    else if (unused_for >= longest_unused)
        wanted = std::min(wanted, in_use);
    // What the next request gives up must not be used from here on.
    granted = std::min(granted, wanted);
}

} // namespace drover::policy

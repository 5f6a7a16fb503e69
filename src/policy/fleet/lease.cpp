#include "policy/fleet/lease.hpp"

#include <algorithm>

namespace drover::policy {
namespace {

/// A grant is kept this long after it was last needed, so that a trickle of jobs needs no round trip for
/// each.
constexpr Seconds kept_for = 1;
/// A grant that has gone unused for this long is given up.
constexpr Seconds longest_unused = 5;
/// It is then left to other hosts for this long.
constexpr Seconds rest = 2.5;

} // namespace

void Lease::want(int slots, int now_held, int in_use, Seconds now) {
    held = now_held;
    if (slots >= granted)
        needed_at = now;
    wanted = now - needed_at < kept_for ? std::max(slots, granted) : slots;
    const Seconds unused_for = now - unused_since;
    const bool is_unused = granted > in_use;
    if (unused_since == long_ago) {
        if (is_unused)
            unused_since = now;
    } else if (unused_for < longest_unused) {
        if (!is_unused)
            unused_since = long_ago;
    } else if (unused_for > longest_unused + rest) {
        unused_since = long_ago;
    } else {
        wanted = std::min(wanted, in_use);
    }
    // What the next request gives up must not be used from here on.
    granted = std::min(granted, wanted);
}

} // namespace drover::policy

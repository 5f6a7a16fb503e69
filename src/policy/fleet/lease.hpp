#pragma once

#include "base/units.hpp"

namespace drover::policy {

/// This host's part of something that a fleet shares.
struct Lease {
    int wanted = 0;
    int held = 0; ///< In use, whatever is granted.
    int granted = 0;
    Seconds unused_since = long_ago;
    Seconds needed_at = long_ago;

    /// `in_use` is what is held, or will be once a worker has booted.
    void want(int slots, int now_held, int in_use, Seconds now);
};

/// What its fleet leaves to a pool. The defaults are those of a pool that has none.
struct FleetShare {
    int hosts = 1;
    bool paused = false;
    bool awaited = false; ///< The fleet has not been heard yet, and may have paused the pool.
    bool pop_fails = false;
    Lease slots;  ///< Under fleet_max_workers.
    Lease demand; ///< Waiting jobs that this host starts workers for.
};

} // namespace drover::policy

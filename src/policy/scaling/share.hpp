#pragma once

#include <vector>

#include "base/units.hpp"

namespace drover::policy {

/// What one queue asks of its pool, or one pool of the host.
struct Claim {
    int weight = 1;
    int min = 0;
    int max = 0;
    int demand = 0;   ///< Slots that it has work for.
    Seconds rank = 0; ///< Lowest goes first when not everyone can have a slot.
};

/// Divides `slots`: first one to each claim with work, then the minimums, then the rest by weight, up to
/// demand. Slots that nobody needs are not given out.
std::vector<int> share(const std::vector<Claim>& claims, int slots);

/// Takes turns among claims when there are fewer slots than claims with work.
struct Turn {
    Seconds began = long_ago;
    Seconds last_served = long_ago;

    [[nodiscard]] bool running(Seconds now, Seconds length) const { return now - began < length; }

    /// The holder keeps its slot for one turn; after that, whoever has waited longest is next.
    [[nodiscard]] Seconds rank(Seconds now, Seconds length) const {
        return running(now, length) ? 2 * long_ago : last_served;
    }

    void begin(Seconds now, Seconds length) {
        if (!running(now, length))
            began = now;
        last_served = now;
    }
};

} // namespace drover::policy

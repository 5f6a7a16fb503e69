#pragma once

// What this host asks of its fleet, and how often. Redis grants each bid what the other hosts have left.

#include "policy/ref.hpp"

namespace drover::policy {

constexpr Seconds between_beats = 1;

/// Starts that count in a rate for at most this much longer.
struct CountedStarts {
    int jobs = 0;
    Seconds time_left = 0;
};

/// A request for part of something that the fleet shares.
struct Bid {
    std::string name;
    std::int64_t limit = 0;
    int keep = 0; ///< In use, or about to be. It counts against other hosts even past the limit.
    int want = 0;
    bool is_lease = true; ///< Else a share of the waiting jobs, which lapses sooner and bounds no job.
    Seconds period = 0;   ///< Of a rate.
    /// Once the host has gone, these count for their time, and the rest of its lease for a whole period.
    std::vector<CountedStarts> starts;
};

/// The bids of the last beat, by name.
using SentBids = std::map<std::string, Bid>;

/// The bids for a beat that is sent now. What was bid for last time and is no longer wanted is given up with
/// an empty bid. A host that `is_leaving` gives up all but the starts that still count in a rate.
std::vector<Bid> make_bids(const App& app, SentBids& sent, bool is_leaving);

/// The time from the last beat to the next. It is short while this host wants more than it has.
Seconds time_between_beats(const App& app, const SentBids& sent);

/// `granted` is by the bids' names, and `hosts` is the fleet's size.
void apply_grants(Ref<App> app, const std::map<std::string, int>& granted, int hosts);

/// Leaves the app with no lease, as a host on its own.
void revoke_grants(Ref<App> app);

} // namespace drover::policy

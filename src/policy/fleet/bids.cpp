#include "policy/fleet/bids.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "policy/edit.hpp"
#include "policy/fleet/membership.hpp"
#include "policy/holds/limits.hpp"

namespace drover::policy {
namespace {

/// The time to the next beat when a lease is newly wanted.
constexpr Seconds lease_gap = 0.02;
/// The same for more of the waiting jobs. By then, other hosts have taken their share.
constexpr Seconds demand_gap = 0.25;

std::string demand_name(const Pool& pool) {
    return "demand:" + pool.config.name;
}

std::string name_of_limit(const Pool* pool, const Limit& limit) {
    if (pool)
        return fmt::format("queue-rate:{}/{}", pool->config.name, limit.subject);
    return (limit.is_rate() ? "rate:" : "running:") + limit.subject;
}

/// Calls `visit(name, cap, lease)` for each fleet_max_workers of a pool, const or not.
template <class AnyPool, class Visit>
void each_capped_lease(AnyPool& pool, Visit visit) {
    if (pool.config.fleet_max_workers > 0)
        visit("pool:" + pool.config.name, pool.config.fleet_max_workers, pool.fleet.slots);
    for (auto& lane : pool.lanes) {
        if (lane.config.fleet_max_workers > 0)
            visit(fmt::format("queue:{}/{}", pool.config.name, lane.config.name),
                  lane.config.fleet_max_workers, lane.lease);
    }
}

/// Each host takes an even share of the waiting jobs without asking. What other hosts leave, it then takes
/// one share at a time.
Bid demand_bid(const Pool& pool, const SentBids& sent) {
    const Lease& demand = pool.fleet.demand;
    const std::int64_t waiting = pool.waiting();
    const int hosts = pool.fleet.hosts;
    Bid bid{.name = demand_name(pool), .limit = waiting, .is_lease = false};
    if (hosts == 1)
        return bid;
    // While the backlog falls, its reading lags behind the other hosts' claims, and would show jobs as
    // unclaimed.
    const auto last = sent.find(bid.name);
    const bool is_falling = last != sent.end() && waiting < last->second.limit;
    const std::int64_t step = is_falling ? 0 : (waiting + hosts - 1) / hosts;
    const std::int64_t even_share = std::max<std::int64_t>(waiting / hosts, demand.held);
    bid.keep = static_cast<int>(std::min<std::int64_t>(demand.wanted, even_share));
    bid.want = static_cast<int>(std::min<std::int64_t>(demand.wanted, demand.granted + step));
    return bid;
}

/// A rate's starts, in a few batches. A host that stays may reuse a start's place before its lease ends, so
/// the starts that expire within two leases are left out.
std::vector<CountedStarts> counted_starts(const Limit& limit, bool is_leaving) {
    constexpr std::int64_t batch_limit = 16;
    if (!limit.counted_at)
        return {};
    const Seconds window_start = *limit.counted_at - limit.period;
    auto next = std::ranges::upper_bound(limit.starts, window_start + (is_leaving ? 0 : 2 * lease_life));
    const std::int64_t batch_size = (limit.starts.end() - next + batch_limit - 1) / batch_limit;
    std::vector<CountedStarts> batches;
    while (next != limit.starts.end()) {
        const std::int64_t jobs = std::min(batch_size, limit.starts.end() - next);
        next += jobs;
        batches.push_back({static_cast<int>(jobs), *std::prev(next) - window_start});
    }
    return batches;
}

/// Calls `visit(bid, lease)` for all that this host could share.
template <class Visit>
void each_bid(const App& app, const SentBids& sent, bool is_leaving, Visit visit) {
    for (const auto& entry : app.pools) {
        const Pool& pool = entry.second;
        each_capped_lease(pool, [&](std::string name, int cap, const Lease& lease) {
            visit(Bid{std::move(name), cap, std::max(lease.held, lease.granted), lease.wanted}, lease);
        });
        visit(demand_bid(pool, sent), pool.fleet.demand);
    }
    each_limit(app, [&](const Pool* pool, const Limit& limit) {
        const Lease& lease = limit.lease;
        visit(Bid{.name = name_of_limit(pool, limit),
                  .limit = limit.most,
                  .keep = std::max(lease.held, lease.granted),
                  .want = lease.wanted,
                  .period = limit.period,
                  .starts = counted_starts(limit, is_leaving)},
              lease);
    });
}

} // namespace

std::vector<Bid> make_bids(const App& app, SentBids& sent, bool is_leaving) {
    std::vector<Bid> bids;
    each_bid(app, sent, is_leaving, [&](const Bid& bid, const Lease& lease) {
        const bool has_jobs_to_share =
            !bid.is_lease && bid.limit > 0 && app.pools.begin()->second.fleet.hosts > 1;
        if (!is_leaving && bid.keep + lease.wanted > 0 && (bid.is_lease || has_jobs_to_share))
            bids.push_back(bid);
        else if (bid.period > 0 && lease.held > 0)
            bids.push_back({.name = bid.name,
                            .limit = bid.limit,
                            .keep = lease.held,
                            .period = bid.period,
                            .starts = bid.starts});
    });
    auto given_up = std::exchange(sent, {});
    for (const Bid& bid : bids) {
        given_up.erase(bid.name);
        sent[bid.name] = bid;
    }
    for (const auto& entry : given_up)
        bids.push_back({entry.first});
    return bids;
}

Seconds time_between_beats(const App& app, const SentBids& sent) {
    Seconds gap = between_beats;
    each_bid(app, sent, false, [&](const Bid& bid, const Lease& lease) {
        if (bid.want <= lease.granted)
            return;
        const auto last = sent.find(bid.name);
        // A lease that has been asked for in vain waits for the usual beat.
        if (last == sent.end() || (bid.is_lease && bid.want > last->second.want))
            gap = std::min(gap, lease_gap);
        else if (!bid.is_lease)
            gap = std::min(gap, demand_gap);
    });
    return gap;
}

void apply_grants(Ref<App> app, const std::map<std::string, int>& granted, int hosts) {
    const auto grant_for = [&](const std::string& name) {
        return granted.contains(name) ? granted.at(name) : 0;
    };
    for (auto& entry : edit(app).pools) {
        Pool& pool = entry.second;
        each_capped_lease(
            pool, [&](const std::string& name, int, Lease& lease) { lease.granted = grant_for(name); });
        pool.fleet.demand.granted = grant_for(demand_name(pool));
        pool.fleet.hosts = hosts;
    }
    each_limit(edit(app), [&](const Pool* pool, Limit& limit) {
        limit.lease.granted = grant_for(name_of_limit(pool, limit));
    });
}

void revoke_grants(Ref<App> app) {
    apply_grants(app, {}, 1);
}

} // namespace drover::policy

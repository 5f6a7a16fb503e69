#include "policy/scaling/balance.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "policy/edit.hpp"
#include "policy/scaling/lanes.hpp"

namespace drover::policy {
namespace {

Seconds turn_length(const Lane& lane) {
    return 0.5 * std::min(lane.config.weight, 10);
}

/// Whether only a worker's own pop can tell if there is work.
bool lacks_depth(const Pool& pool, const Lane& lane) {
    return !pool.maintenance && !lane.config.is_pattern() && (pool.depth == Depth::unknown || lane.stalled());
}

int waiting_in(const Pool& pool, const Lane& lane, const LaneWorkers& groups, Seconds now) {
    if (!lacks_depth(pool, lane))
        return static_cast<int>(std::min<std::int64_t>(lane.waiting, 1'000'000'000));
    const bool just_empty =
        !groups.idle.empty() || now - lane.found_empty < std::max(pool.config.work.sleep, 0.1);
    return just_empty ? 0 : 1;
}

/// The most slots that the lane may hold at present.
int most_of(const Lane& lane) {
    return lane.config.fleet_max_workers > 0 ? std::min(lane.config.max_workers, lane.lease.granted)
                                             : lane.config.max_workers;
}

/// A worker that is in maintenance mode or cannot pop serves nothing, and another host's might.
int in_use(const Pool& pool, const WorkerGroups& groups, int held) {
    return pool.maintenance || pool.fleet.pop_fails ? 0 : held + groups.booting;
}

Claim claim_of(const Pool& pool, const Lane& lane, const LaneWorkers& groups, Seconds now) {
    return {lane.config.weight, std::max(lane.config.min_workers, lacks_depth(pool, lane) ? 1 : 0),
            is_dormant(lane, now) ? 0 : std::max(0, most_of(lane) - groups.leaving),
            groups.running + waiting_in(pool, lane, groups, now), lane.turn.rank(now, turn_length(lane))};
}

/// The lane's demand, less the jobs that its present workers will take before a new one could boot.
int reachable_demand(const Pool& pool, const Lane& lane, const LaneWorkers& groups, const Claim& claim) {
    if (lane.job_time == 0 || lacks_depth(pool, lane))
        return claim.demand;
    // Jobs that are taking longer than usual are the better guide.
    const Seconds job_time = std::max(lane.job_time, groups.running_for / std::max(groups.running, 1));
    const int serving = std::max(groups.admitted, 1);
    const double net_speed = std::max(0.0, serving / job_time - lane.refill);
    const double taken_meanwhile = std::floor(net_speed * pool.boot_time);
    return static_cast<int>(
        std::max<double>(claim.demand - taken_meanwhile, std::min(claim.demand, serving)));
}

constexpr Seconds wait_for_first_reading = 1;

class Assignment {
public:
    Assignment(const App& app, Pool& pool, Orders& orders, int& host_slots, Seconds now)
        : app_(app), pool_(pool), orders_(orders), groups_(app, pool, now), host_slots_(host_slots),
          now_(now) {}

    void run() {
        for (const auto* group : {&groups_.fresh, &groups_.stand_ins})
            std::ranges::copy_if(*group, std::back_inserter(usable_),
                                 [&](const Worker* w) { return is_usable(*w); });
        set_targets();
        for (Worker* worker : usable_) {
            if (worker->phase == Phase::standby && groups_.admitted < pool_.size && free_slots() > 0)
                admit(*worker);
        }
        recall_for_others();
        // All come back to the gate, where as many as the fleet allows are let in again.
        if (groups_.slots > leased_slots()) {
            for (Worker* worker : usable_)
                orders_.recall(*worker);
        }
        wake();
    }

private:
    [[nodiscard]] bool is_usable(const Worker& worker) const {
        if (worker.holds_slot())
            return true;
        if (awaits_first_reading(worker))
            return false;
        if (worker.at_limit && pool_.boot_failures == 0)
            return false;
        // A stale worker serves only if the deploy that should have replaced it was refused.
        return !worker.stale || (!app_.candidate && worker.generation == app_.current.id);
    }

    /// An earlier master may have left held jobs. Until they are known, a pop would put them behind newer
    /// ones.
    [[nodiscard]] bool awaits_first_reading(const Worker& worker) const {
        return pool_.depth == Depth::pending && worker.hold_support == HoldSupport::classes &&
               now_ - worker.since < wait_for_first_reading;
    }

    [[nodiscard]] int leased_slots() const {
        if (pool_.fleet.awaited)
            return 0;
        return pool_.config.fleet_max_workers > 0 ? pool_.fleet.slots.granted : config::worker_limit;
    }

    [[nodiscard]] int free_slots() const {
        return std::max(
            0, std::min(host_slots_, std::min(pool_.config.max_workers, leased_slots()) - groups_.slots));
    }

    void set_targets() {
        const int slots =
            std::min({static_cast<int>(usable_.size()), pool_.size, groups_.admitted + free_slots()}) -
            groups_.laneless;
        // An even split needs a worker for each queue; with fewer, queues take turns as under `auto`.
        const bool even = pool_.config.balance == config::Balance::simple &&
                          std::cmp_greater_equal(slots, pool_.lanes.size());
        for (std::size_t i = 0; i < pool_.lanes.size(); ++i) {
            if (groups_.lanes[i].admitted > 0)
                pool_.lanes[i].turn.last_served = now_;
            Claim& claim = claims_.emplace_back(claim_of(pool_, pool_.lanes[i], groups_.lanes[i], now_));
            if (even) {
                claim.weight = 1;
                claim.demand = slots;
            }
        }
        targets_ = share(claims_, slots);
    }

    /// Lowest first: unserved work, then lanes under their target, then spare workers spread by weight.
    [[nodiscard]] std::tuple<int, double> urgency(std::size_t i) const {
        const int admitted = groups_.lanes[i].admitted;
        if (admitted == 0 && claims_[i].demand > 0)
            return {0, claims_[i].rank};
        if (admitted < targets_[i])
            return {1, static_cast<double>(admitted) / targets_[i]};
        return {admitted < claims_[i].demand ? 2 : 3, (admitted + 0.5) / claims_[i].weight};
    }

    void admit(Worker& worker) {
        std::optional<std::size_t> best;
        for (std::size_t i = 0; i < claims_.size(); ++i) {
            if (groups_.lanes[i].admitted < claims_[i].max && (!best || urgency(i) < urgency(*best)))
                best = i;
        }
        if (!best)
            return;
        LaneWorkers& lane = groups_.lanes[*best];
        if (lane.admitted == 0)
            pool_.lanes[*best].turn.begin(now_, turn_length(pool_.lanes[*best]));
        ++lane.admitted;
        ++lane.popping;
        ++groups_.admitted;
        ++groups_.slots;
        --host_slots_;
        orders_.admit(worker, static_cast<int>(*best));
    }

    void recall_for_others() {
        int missing = 0;
        bool starving = false;
        std::vector<int> excess(claims_.size());
        for (std::size_t i = 0; i < claims_.size(); ++i) {
            excess[i] = groups_.lanes[i].admitted - targets_[i];
            missing += std::max(0, -excess[i]);
            starving =
                starving || (groups_.lanes[i].admitted == 0 && targets_[i] > 0 && claims_[i].demand > 0);
        }
        for (const Worker* worker : usable_) {
            if (worker->recalled && worker->phase != Phase::busy) {
                --missing;
                if (worker->lane >= 0)
                    --excess[static_cast<std::size_t>(worker->lane)];
            }
        }
        for (std::size_t i = 0; i < claims_.size(); ++i) {
            auto& idle = groups_.lanes[i].idle;
            for (; missing > 0 && excess[i] > 0 && !idle.empty(); --missing, --excess[i]) {
                orders_.recall(*idle.back());
                idle.pop_back();
            }
        }
        // Nobody knows which job ends first, so all that could give way are recalled. The rest are let back
        // in.
        for (Worker* worker : usable_) {
            if (worker->lane < 0)
                continue;
            const auto i = static_cast<std::size_t>(worker->lane);
            const bool had_its_turn =
                starving && !pool_.lanes[i].turn.running(now_, turn_length(pool_.lanes[i]));
            if (groups_.lanes[i].admitted > claims_[i].max ||
                (missing > 0 && worker->phase == Phase::busy && (excess[i] > 0 || had_its_turn)))
                orders_.recall(*worker);
        }
    }

    void wake() {
        for (std::size_t i = 0; i < claims_.size(); ++i) {
            if (lacks_depth(pool_, pool_.lanes[i]))
                continue;
            auto unclaimed = pool_.lanes[i].waiting - groups_.lanes[i].popping;
            for (Worker* worker : groups_.lanes[i].idle) {
                if (worker->phase != Phase::idle || unclaimed <= 0)
                    continue;
                orders_.wake(*worker);
                --unclaimed;
            }
        }
    }

    const App& app_;
    Pool& pool_;
    Orders& orders_;
    WorkerGroups groups_;
    int& host_slots_;
    Seconds now_;
    std::vector<Worker*> usable_;
    std::vector<Claim> claims_;
    std::vector<int> targets_;
};

} // namespace

Need measure_need(const Pool& pool, const WorkerGroups& groups, Seconds now) {
    const auto& config = pool.config;
    std::int64_t for_work = groups.laneless;
    std::int64_t with_minimums = groups.laneless;
    std::int64_t room = groups.laneless;
    std::int64_t more = 0;
    std::int64_t busy = 0;
    std::int64_t own_share =
        pool.fleet.hosts == 1
            ? INT64_MAX
            : std::max<std::int64_t>(pool.fleet.demand.granted, pool.waiting() / pool.fleet.hosts);
    for (std::size_t i = 0; i < pool.lanes.size(); ++i) {
        const Lane& lane = pool.lanes[i];
        const Claim claim = claim_of(pool, lane, groups.lanes[i], now);
        std::int64_t demand = std::min(reachable_demand(pool, lane, groups.lanes[i], claim), most_of(lane));
        const auto for_waiting =
            lacks_depth(pool, lane) ? 0 : std::max<std::int64_t>(0, demand - groups.lanes[i].running);
        more += for_waiting;
        busy += groups.lanes[i].running;
        demand -= std::max<std::int64_t>(0, for_waiting - own_share);
        own_share -= std::min(own_share, for_waiting);
        for_work += demand;
        with_minimums += std::max<std::int64_t>(demand, claim.min);
        room += lane.config.max_workers;
    }
    // Only a worker can see maintenance mode or `queue:pause` end, so one that has no job is kept for that.
    bool any_is_held_back = false;
    bool jobs_are_held = false;
    for (const auto& [name, queue] : pool.queues) {
        any_is_held_back = any_is_held_back || pool.holds_back(queue);
        const bool has_jobs = queue.waiting > 0 || !queue.held.empty();
        jobs_are_held = jobs_are_held || (pool.holds_back(queue) && has_jobs);
    }
    with_minimums = std::max(with_minimums, for_work + (any_is_held_back ? 1 : 0));
    for_work += jobs_are_held ? 1 : 0;
    const std::int64_t most = std::min<std::int64_t>(config.max_workers, room);
    const int floor = config.balance == config::Balance::simple ? config.max_workers : config.min_workers;
    return {static_cast<int>(std::min(for_work, most)),
            static_cast<int>(std::min(std::max<std::int64_t>(with_minimums, floor), most)),
            static_cast<int>(std::clamp<std::int64_t>(most - busy, 0, more))};
}

void want_queue_leases(Pool& pool, const WorkerGroups& groups, int slots, Seconds now) {
    if (std::ranges::none_of(pool.lanes, [](const Lane& lane) { return lane.config.fleet_max_workers > 0; }))
        return;
    // What each would get of the pool's slots if the fleet granted all, so that no lease is taken in vain.
    std::vector<Claim> claims;
    for (std::size_t i = 0; i < pool.lanes.size(); ++i) {
        const Lane& lane = pool.lanes[i];
        Claim& claim = claims.emplace_back(claim_of(pool, lane, groups.lanes[i], now));
        if (lane.config.fleet_max_workers > 0)
            claim.max = std::min(lane.config.max_workers, lane.config.fleet_max_workers);
        // Only an admitted worker can see maintenance mode or `queue:pause` end.
        if (const auto queue = pool.queues.find(lane.config.name);
            queue != pool.queues.end() && pool.holds_back(queue->second))
            claim.min = std::max(claim.min, 1);
    }
    const auto targets = share(claims, slots);
    for (std::size_t i = 0; i < pool.lanes.size(); ++i) {
        const int held = groups.lanes[i].admitted + groups.lanes[i].leaving;
        if (const int cap = pool.lanes[i].config.fleet_max_workers; cap > 0)
            pool.lanes[i].lease.want(std::min(cap, targets[i] + groups.lanes[i].leaving), held,
                                     in_use(pool, groups, held), now);
    }
}

int lease_slots(Pool& pool, const WorkerGroups& groups, int size, Seconds now) {
    const int usable = pool.boot_failures > 0 ? std::min(size, groups.ready()) : size;
    pool.fleet.slots.want(std::min(pool.config.fleet_max_workers, usable + groups.slots - groups.admitted),
                          groups.slots, in_use(pool, groups, groups.slots), now);
    // The minimum stands by without a lease, and so does the worker that has to find the broker.
    return std::min(size, std::max({pool.fleet.slots.granted, pool.config.min_workers,
                                    pool.depth == Depth::pending ? 1 : 0}));
}

std::vector<Order> wake_for_announced_job(PoolRef ref, const std::string& queue, Seconds now) {
    Pool& pool = edit(ref.pool);
    const auto found = pool.queues.find(queue);
    // Only a reading can tell whether a hold lets the job start.
    if (found == pool.queues.end() || pool.holds_back(found->second) ||
        ref.app->holds.rules.asks_before_each_pop())
        return {};
    const WorkerGroups groups(*ref.app, pool, now);
    const LaneWorkers& lane = groups.lanes.at(static_cast<std::size_t>(found->second.lane));
    std::vector<Order> orders;
    if (lane.popping == 0 && !lane.idle.empty() && !lacks_depth(pool, pool.lane_of(found->second)))
        Orders(orders, edit(ref.app), pool, now).wake(*lane.idle.front());
    return orders;
}

void assign_workers(const App& app, Pool& pool, Orders& orders, int& host_slots, Seconds now) {
    Assignment(app, pool, orders, host_slots, now).run();
}

} // namespace drover::policy

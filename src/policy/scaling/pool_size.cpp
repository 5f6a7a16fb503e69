#include "policy/scaling/pool_size.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/edit.hpp"
#include "policy/scaling/balance.hpp"

namespace drover::policy {
namespace {

/// Moving a slot between pools costs a boot, so their turns are long.
constexpr Seconds pool_turn = 5;
constexpr Bytes memory_reserve = 32 * megabyte;
/// Steps in one direction that follow this closely are one entry of the timeline.
constexpr Seconds scaling_merge_span = 3;

/// The highest demand within idle_timeout. Shrinking only to this is what keeps a pool from flapping.
int recent_peak(Pool& pool, int demand, Seconds now) {
    auto& peaks = pool.peaks;
    while (!peaks.empty() && peaks.back().workers <= demand)
        peaks.pop_back();
    peaks.push_back({now, demand});
    while (peaks.size() > 1 && now - peaks.front().at >= pool.config.idle_timeout)
        peaks.pop_front();
    return peaks.front().workers;
}

/// Other hosts start no workers for the waiting jobs that this one has claimed.
void tell_fleet_of_demand(PoolPlan& plan, int more_workers) {
    Pool& pool = plan.pool;
    const bool cannot_grow = pool.boot_failures > 0 || pool.short_of_memory || pool.fleet.pop_fails;
    pool.fleet.demand.held = plan.groups.booting;
    pool.fleet.demand.wanted = cannot_grow ? 0 : more_workers;
}

/// The host's max_workers is shared out in three rounds, so that one pool's idle workers never cost another
/// the workers that it has jobs for.
class Sizing {
public:
    Sizing(Host& host, std::vector<PoolPlan>& plans, const Capacity& capacity, Seconds now)
        : host_(host), plans_(plans), capacity_(capacity), now_(now) {}

    void run() {
        const int free_slots = slots_without_job();
        for (PoolPlan& plan : plans_)
            add_claim(plan, free_slots);
        sizes_ = share(claims_, host_.max_workers);
        // Leaving workers still hold slots, so idle ones must not take the rest from jobs that wait.
        const int total = host_.max_workers - (work_waits_ ? leaving_ : 0);
        top_up(minimums_, total);
        top_up(kept_, total);
        for (std::size_t i = 0; i < plans_.size(); ++i)
            resize(plans_[i], sizes_[i]);
    }

private:
    [[nodiscard]] int slots_without_job() const {
        int slots = host_.max_workers;
        for (const PoolPlan& plan : plans_) {
            for (const auto& lane : plan.groups.lanes)
                slots -= lane.running + lane.leaving;
        }
        return std::max(0, slots);
    }

    [[nodiscard]] int most_workers(const Pool& pool) const {
        if (!is_serving(host_, pool))
            return 0;
        const int fleet_cap = pool.config.fleet_max_workers;
        return fleet_cap > 0 ? std::min(fleet_cap, pool.config.max_workers) : pool.config.max_workers;
    }

    /// Notes what one pool asks for in each of the three rounds. `free_slots` are the host's without a job.
    void add_claim(PoolPlan& plan, int free_slots) {
        Pool& pool = plan.pool;
        const WorkerGroups& groups = plan.groups;
        const int most = most_workers(pool);
        want_queue_leases(pool, groups, most, now_);
        Need need = measure_need(pool, groups, now_);
        tell_fleet_of_demand(plan, std::min({need.more, most, free_slots}));

        // Workers that could not be replaced are kept, needed or not.
        const bool irreplaceable = pool.boot_failures > 0 || plan.app.candidate;
        const int peak = recent_peak(pool, need.at_least, now_);
        const int kept = std::min(groups.ready(), irreplaceable ? std::max(pool.size, peak) : peak);
        // Only a booted worker can say where the queues are.
        if (pool.depth == Depth::pending)
            need = {std::max(need.for_work, 1), std::max(need.at_least, 1)};
        // A pool that cannot boot could not fill more slots, and other pools can.
        if (pool.boot_failures > 0)
            need.for_work = std::min(need.for_work, groups.ready() + 1);
        // Where pools take turns, one that has waited for another's long job to free a slot gets its full
        // turn.
        if (pool.size > 0 && groups.admitted == 0 && groups.ready() > 0 && pool.turn.running(now_, pool_turn))
            pool.turn.began = now_;

        leaving_ += groups.slots - groups.admitted;
        work_waits_ = work_waits_ || std::min(need.for_work, most) > groups.admitted;
        claims_.push_back({.max = most, .demand = need.for_work, .rank = pool.turn.rank(now_, pool_turn)});
        minimums_.push_back(need.at_least);
        kept_.push_back(std::max(need.at_least, kept));
    }

    /// Shares out what the sizes so far leave of `total`, up to `wishes`.
    void top_up(const std::vector<int>& wishes, int total) {
        auto claims = claims_;
        for (std::size_t i = 0; i < claims.size(); ++i) {
            total -= sizes_[i];
            claims[i].max -= sizes_[i];
            claims[i].demand = wishes[i] - sizes_[i];
            // Idle pools do not take turns: whoever has the workers keeps them.
            claims[i].rank = sizes_[i] - plans_[i].pool.size;
        }
        const auto more = share(claims, total);
        std::ranges::transform(sizes_, more, sizes_.begin(), std::plus());
    }

    void resize(PoolPlan& plan, int size) {
        Pool& pool = plan.pool;
        if (pool.config.fleet_max_workers > 0)
            size = lease_slots(pool, plan.groups, size, now_);
        size = fit_to_memory(plan, size);
        if (size > 0 && pool.size == 0)
            pool.turn.begin(now_, pool_turn + pool.boot_time);
        if (size > 0)
            pool.turn.last_served = now_;
        pool.size = size;
    }

    int fit_to_memory(PoolPlan& plan, int size) {
        Pool& pool = plan.pool;
        const int present = std::max(1, std::min(pool.size, plan.groups.ready() + plan.groups.booting));
        const bool was_short = pool.short_of_memory;
        pool.short_of_memory = size > present && free_memory() < memory_to_grow(plan);
        if (!pool.short_of_memory)
            return size;
        if (!was_short)
            host_.note(Level::warning, plan.app, &pool, 0,
                       fmt::format("not growing past {}: only {} of memory is free", present,
                                   format_size(free_memory())));
        return present;
    }

    /// Room for the boots that can be under way at once, and as much again for their jobs.
    [[nodiscard]] Bytes memory_to_grow(const PoolPlan& plan) const {
        const int boots = std::min(capacity_.cores, plan.groups.booting + 1);
        return memory_reserve + plan.pool.worker_memory * 2 * boots;
    }

    Bytes free_memory() {
        if (!free_memory_)
            free_memory_ = capacity_.free_memory();
        return *free_memory_;
    }

    Host& host_;
    std::vector<PoolPlan>& plans_;
    const Capacity& capacity_;
    Seconds now_;
    std::vector<Claim> claims_; ///< First round: for the jobs that run or wait.
    std::vector<int> minimums_; ///< Second round: with min_workers.
    std::vector<int> kept_;     ///< Third round: with the workers whose idle_timeout has not passed.
    std::vector<int> sizes_;
    int leaving_ = 0;
    bool work_waits_ = false;
    std::optional<Bytes> free_memory_;
};

const char* limit_on_size(const Pool& pool) {
    if (pool.short_of_memory)
        return "; the host is short of memory";
    if (pool.config.fleet_max_workers > 0 && pool.fleet.slots.wanted > pool.size)
        return "; at fleet_max_workers";
    if (pool.fleet.demand.wanted > 0 && pool.fleet.hosts > 1)
        return "; shared with other hosts";
    if (pool.size == pool.config.max_workers)
        return "; at max_workers";
    return pool.size == pool.config.min_workers ? "; at min_workers" : "";
}

std::string reason_for_size(const Host& host, const Pool& pool, bool grew) {
    const auto& config = pool.config;
    if (host.stopping)
        return "the master is stopping";
    if (pool.removed)
        return "the pool is removed";
    if (pool.is_paused())
        return "the pool is paused";
    if (pool.depth == Depth::pending)
        return "the first boot";
    if (config.min_workers == config.max_workers && pool.size == config.max_workers)
        return "its size is fixed";
    const int running = pool.count(Phase::busy);
    if (!grew && pool.waiting() == 0 && !pool.short_of_memory)
        return fmt::format("{} running, and no more were needed within the idle_timeout of {}", running,
                           format_duration(config.idle_timeout));
    const auto waiting = pool.depth == Depth::known ? std::to_string(pool.waiting()) : "an unknown number";
    return fmt::format("{} running, {} waiting{}", running, waiting, limit_on_size(pool));
}

} // namespace

bool is_serving(const Host& host, const Pool& pool) {
    return !host.stopping && !pool.removed && !pool.is_paused();
}

bool needs_boot_to_find_queues(const Host& host, const Pool& pool) {
    const bool has_no_workers = pool.is_paused() || pool.config.max_workers == 0;
    return has_no_workers && pool.depth == Depth::pending && !pool.place && !pool.removed && !host.stopping;
}

void set_pool_sizes(Host& host, std::vector<PoolPlan>& plans, const Capacity& capacity, Seconds now) {
    Sizing(host, plans, capacity, now).run();
}

std::optional<SizeChange> take_size_change(const Host& host, PoolRef ref, Seconds unix_time) {
    Pool& pool = edit(ref.pool);
    const Scaling last = pool.last_scaling;
    if (pool.size == last.to)
        return std::nullopt;
    const bool same_direction = (pool.size > last.to) == (last.to > last.from);
    const bool continues = same_direction && unix_time - last.at < scaling_merge_span;
    const int from = continues ? last.from : last.to;
    pool.last_scaling = {from, pool.size, unix_time};
    const auto text = fmt::format("from {} to {}: {}", from, count_of(pool.size, "worker"),
                                  reason_for_size(host, pool, pool.size > from));
    return SizeChange{{Level::info, ref.origin(), text, Topic::scale, unix_time},
                      continues ? std::optional(last.at) : std::nullopt};
}

} // namespace drover::policy

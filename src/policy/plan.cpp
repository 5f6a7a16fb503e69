#include "policy/plan.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "policy/deploy/rollout.hpp"
#include "policy/scaling/balance.hpp"
#include "policy/scaling/lanes.hpp"
#include "policy/workers/limits.hpp"

namespace drover::policy {
namespace {

using telemetry::Level;

/// Moving a slot between pools costs a boot, so their turns are long.
constexpr Seconds pool_turn = 5;
/// A boot that takes longer is waiting for something other than a core.
constexpr Seconds boot_on_core = 1;
constexpr Bytes memory_reserve = 32 * megabyte;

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

/// Dismisses `count` of `workers`, those with nothing to do first.
void shed(std::vector<Worker*> workers, int count, Orders& orders) {
    if (count <= 0)
        return;
    const bool all = std::cmp_greater_equal(count, workers.size());
    std::ranges::stable_sort(workers, {}, [](const Worker* w) {
        return std::tuple(!w->spent, w->phase != Phase::waiting, w->phase != Phase::idle);
    });
    for (Worker* worker : workers) {
        if (count == 0)
            return;
        if (all || worker->phase == Phase::waiting || worker->phase == Phase::idle) {
            orders.dismiss(*worker, worker->outgoing == Reason::none ? Reason::surplus : worker->outgoing);
            --count;
        } else {
            orders.recall(*worker); // whichever finishes first is the one to go
        }
    }
}

class Planner {
public:
    Planner(Host& host, const Capacity& capacity, Seconds now)
        : host_(host), capacity_(capacity), now_(now) {}

    std::vector<Order> run() {
        forget_removed();
        for (auto& [name, app] : host_.apps)
            advance_rollout(host_, app);
        each_pool(host_, [&](App& app, Pool& pool) {
            Orders orders(orders_, app, pool, now_);
            forget_empty_queues(pool, now_);
            review_workers(host_, app, pool, orders, now_);
            seats_.push_back({app, pool, orders, Census(app, pool, now_)});
        });
        set_sizes();
        // The pool that has gone longest without a slot is first to a free one.
        std::vector<Seat*> in_turn;
        int host_slots = host_.max_workers;
        for (Seat& seat : seats_) {
            in_turn.push_back(&seat);
            host_slots -= seat.census.slots;
            shrink(seat);
        }
        std::ranges::stable_sort(in_turn, {}, [](const Seat* seat) {
            return std::tuple(seat->census.admitted, seat->pool.turn.last_served);
        });
        for (Seat* seat : in_turn) {
            assign_workers(seat->app, seat->pool, seat->orders, host_slots, now_);
            enforce_deadlines(host_, seat->app, seat->pool, seat->orders, now_);
        }
        if (!host_.stopping)
            start_workers();
        return std::move(orders_);
    }

private:
    struct Seat {
        App& app;
        Pool& pool;
        Orders orders;
        Census census;
    };

    void forget_removed() {
        for (auto& [name, app] : host_.apps)
            std::erase_if(app.pools, [](const auto& entry) {
                return entry.second.removed && entry.second.workers.empty();
            });
        std::erase_if(host_.apps,
                      [](const auto& entry) { return entry.second.removed && entry.second.pools.empty(); });
    }

    [[nodiscard]] bool is_serving(const Pool& pool) const {
        return !host_.stopping && !pool.removed && !pool.is_paused();
    }

    void set_sizes() {
        std::vector<Claim> claims;
        std::vector<int> wishes;
        int leaving = 0;
        bool work_waits = false;
        int without_job = host_.max_workers;
        for (const Seat& seat : seats_) {
            for (const auto& lane : seat.census.lanes)
                without_job -= lane.running + lane.leaving;
        }
        for (Seat& seat : seats_) {
            Pool& pool = seat.pool;
            const int cap = pool.config.fleet_max_workers;
            const int most = !is_serving(pool) ? 0
                             : cap > 0         ? std::min(cap, pool.config.max_workers)
                                               : pool.config.max_workers;
            want_queue_leases(pool, seat.census, most, now_);
            Need need = measure_need(pool, seat.census, now_);
            pool.fleet.demand.held = seat.census.booting;
            pool.fleet.demand.wanted = pool.boot_failures > 0 || pool.short_of_memory || pool.fleet.pop_fails
                                           ? 0
                                           : std::min({need.more, most, std::max(0, without_job)});
            // Workers that could not be replaced are kept, needed or not.
            const bool irreplaceable = pool.boot_failures > 0 || seat.app.candidate;
            const int peak = recent_peak(pool, need.at_least, now_);
            const int kept = std::min(seat.census.ready(), irreplaceable ? std::max(pool.size, peak) : peak);
            if (pool.depth == Depth::pending) // only a booted worker can say where the queues are
                need = {std::max(need.for_work, 1), std::max(need.at_least, 1)};
            if (pool.boot_failures > 0) // it could not fill more slots, and other pools can
                need.for_work = std::min(need.for_work, seat.census.ready() + 1);
            // A turn counts from its first slot, which may come only when another pool's long job ends.
            if (pool.size > 0 && seat.census.admitted == 0 && seat.census.ready() > 0 &&
                pool.turn.running(now_, pool_turn))
                pool.turn.began = now_;
            leaving += seat.census.slots - seat.census.admitted;
            work_waits = work_waits || std::min(need.for_work, most) > seat.census.admitted;
            // Minimums come after other pools' work, so they are claimed with what is left over.
            claims.push_back({1, 0, most, need.for_work, pool.turn.rank(now_, pool_turn)});
            needs_.push_back(need.at_least);
            wishes.push_back(std::max(need.at_least, kept));
        }
        auto sizes = share(claims, host_.max_workers);
        // Leaving workers still hold slots, so idle ones must not take the rest from jobs that wait.
        const int total = host_.max_workers - (work_waits ? leaving : 0);
        top_up(claims, sizes, needs_, total);
        top_up(claims, sizes, wishes, total);
        for (std::size_t i = 0; i < seats_.size(); ++i)
            resize(seats_[i], sizes[i]);
    }

    /// Shares out what `sizes` leave of `left`, up to `wishes`.
    void top_up(std::vector<Claim> claims, std::vector<int>& sizes, const std::vector<int>& wishes,
                int left) const {
        for (std::size_t i = 0; i < claims.size(); ++i) {
            left -= sizes[i];
            claims[i].max -= sizes[i];
            claims[i].demand = wishes[i] - sizes[i];
            // Idle pools do not take turns: whoever has the workers keeps them.
            claims[i].rank = sizes[i] - seats_[i].pool.size;
        }
        const auto more = share(claims, left);
        std::ranges::transform(sizes, more, sizes.begin(), std::plus());
    }

    void resize(Seat& seat, int size) {
        Pool& pool = seat.pool;
        if (pool.config.fleet_max_workers > 0)
            size = lease_slots(pool, seat.census, size, now_);
        const int present = std::max(1, std::min(pool.size, seat.census.ready() + seat.census.booting));
        const bool was_short = std::exchange(pool.short_of_memory, size > present && lacks_memory(seat));
        if (pool.short_of_memory) {
            if (!was_short)
                host_.note(Level::warning, seat.app, &pool, 0,
                           fmt::format("not growing past {}: only {} of memory is free", present,
                                       format_size(*free_memory_)));
            size = present;
        }
        if (size > 0 && pool.size == 0)
            pool.turn.begin(now_, pool_turn + pool.boot_time);
        if (size > 0)
            pool.turn.last_served = now_;
        pool.size = size;
    }

    bool lacks_memory(const Seat& seat) {
        if (!free_memory_)
            free_memory_ = capacity_.free_memory();
        // Room for the boots that can be under way at once, and as much again for their jobs.
        return *free_memory_ < memory_reserve + seat.pool.worker_memory * 2 *
                                                    std::min(capacity_.cores, seat.census.booting + 1);
    }

    static void shrink(Seat& seat) {
        const int fresh = static_cast<int>(seat.census.fresh.size());
        const int stand_ins_needed = std::max(0, seat.pool.size - fresh);
        shed(seat.census.stand_ins, static_cast<int>(seat.census.stand_ins.size()) - stand_ins_needed,
             seat.orders);
        shed(seat.census.fresh, fresh - seat.pool.size, seat.orders);
    }

    [[nodiscard]] int boots_wanted(const Seat& seat) const {
        const auto& [app, pool, orders, census] = seat;
        if (!is_serving(pool))
            return 0;
        // While boots fail there is always one more try, so that the pool finds out when they work again.
        if (pool.boot_failures > 0)
            return census.booting == 0 && now_ >= pool.retry_at ? 1 : 0;
        const int missing = pool.size - static_cast<int>(census.fresh.size()) - census.booting;
        // After a crash only the replacement of a healthy worker goes ahead at once.
        return now_ >= pool.retry_at
                   ? missing
                   : std::min(missing, static_cast<int>(census.stand_ins.size()) - census.booting);
    }

    void start_workers() {
        int free_cores = capacity_.cores;
        for (const Seat& seat : seats_) {
            for (const auto& [id, worker] : seat.pool.workers)
                free_cores -= worker.phase == Phase::booting && now_ - worker.born < boot_on_core ? 1 : 0;
        }
        for (Seat& seat : seats_) {
            if (free_cores > 0 && seat.app.candidate && !seat.pool.removed && !seat.census.proving) {
                seat.orders.start(++host_.last_worker, seat.app.candidate->id);
                --free_cores;
            }
        }
        // The pool with the fewest workers goes first, so that a burst in one does not hold up another's only
        // worker.
        std::vector<Claim> claims;
        for (const Seat& seat : seats_) {
            const int wanted = std::max(0, boots_wanted(seat));
            claims.push_back(
                {1, 0, wanted, wanted, static_cast<double>(seat.census.fresh.size()) + seat.census.booting});
        }
        const auto boots = share(claims, free_cores);
        for (std::size_t i = 0; i < seats_.size(); ++i) {
            for (int n = 0; n < boots[i]; ++n)
                seats_[i].orders.start(++host_.last_worker, seats_[i].app.current.id);
        }
    }

    Host& host_;
    const Capacity& capacity_;
    Seconds now_;
    std::vector<Order> orders_;
    std::vector<Seat> seats_;
    std::vector<int> needs_;
    std::optional<Bytes> free_memory_;
};

} // namespace

std::vector<Order> plan(Host& host, const Capacity& capacity, Seconds now) {
    return Planner(host, capacity, now).run();
}

bool is_quiet(const Host& host) {
    bool quiet = !host.stopping;
    each_pool(host, [&](const App& app, const Pool& pool) {
        const bool settled = std::ranges::all_of(pool.workers, [](const auto& entry) {
            return !entry.second.leaving() &&
                   (entry.second.phase == Phase::idle || entry.second.phase == Phase::waiting);
        });
        quiet = quiet && settled && !app.candidate && pool.boot_failures == 0 &&
                std::cmp_greater_equal(pool.workers.size(), pool.size);
    });
    return quiet;
}

} // namespace drover::policy

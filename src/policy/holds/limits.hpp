#pragma once
// `rate` and `max_running`. A rate keeps the time of each start, so that no stretch of its period, wherever
// that begins, holds more starts than it allows.

#include "policy/ref.hpp"

namespace drover::policy {

/// Follows the app's `jobs`. A limit that stays keeps its starts.
void configure_limits(App& app);

/// Gives each of the pool's queues that has a rate its limit, and drops those that are of no more use.
void update_queue_limits(Pool& pool, Seconds now);

/// Sets each limit's `in_use`: its starts or its running jobs, and the permits that may become one.
void count_use(App& app, Seconds now);

/// How many more jobs the limit lets start. In a fleet this host has only what it is granted.
std::int64_t room_in(const App& app, const Limit& limit);

/// When time alone next makes room in the limit.
std::optional<Seconds> next_room(const Limit& limit);

/// The worker's job has just started, or ended.
void count_start(App& app, Pool& pool, Worker& worker);
void count_end(App& app, Pool& pool, const Worker& worker, Seconds now);

/// Sets what a limit asks of the fleet.
void want_lease(const App& app, Limit& limit, Seconds now);

/// "10/s", "4 at once".
std::string describe(const Limit& limit);

/// Calls `visit(pool, limit)` for each limit of an app, const or not. The pool is null for a class's.
template <class AnyApp, class Visit>
void each_limit(AnyApp& app, Visit visit) {
    for (auto& limit : app.holds.limits)
        visit(static_cast<const Pool*>(nullptr), limit);
    for (auto& pool : app.pools) {
        for (auto& entry : pool.second.queue_limits)
            visit(&pool.second, entry.second);
    }
}

} // namespace drover::policy

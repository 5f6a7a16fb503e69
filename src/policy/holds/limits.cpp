#include "policy/holds/limits.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"

namespace drover::policy {
namespace {

/// The longest that Laravel is taken to need from announcing a job to running its code.
constexpr Seconds longest_lead = 0.25;
/// In a worker that has just run the same class, the lead is taken as this share of the period.
constexpr double lead_share = 0.03;

/// The time at which a start is entered in a rate. It must not be before the job's own code begins, or the
/// app could see more starts in one period than the rate allows.
Seconds counted_at(const Limit& limit, const Job& job) {
    return job.started + (job.is_warm ? std::min(longest_lead, lead_share * limit.period) : longest_lead);
}

void insert_start(Limit& limit, Seconds at) {
    limit.starts.insert(std::ranges::upper_bound(limit.starts, at), at);
}

void drop_old_starts(Limit& limit, Seconds now) {
    while (!limit.starts.empty() && limit.starts.front() + limit.period <= now)
        limit.starts.pop_front();
}

/// Calls `visit(limit)` for each limit that the job falls under.
template <class Visit>
void each_limit_of(App& app, Pool& pool, const Job& job, Visit visit) {
    for (Limit& limit : app.holds.limits) {
        if (matches(limit.subject, job.name))
            visit(limit);
    }
    if (const auto found = pool.queue_limits.find(job.queue); found != pool.queue_limits.end())
        visit(found->second);
}

void count_use_by(App& app, Pool& pool, const Worker& worker) {
    const bool has_class_permit = worker.permit && worker.permit->group;
    for (Limit& limit : app.holds.limits) {
        if (has_class_permit)
            limit.in_use += matches(limit.subject, worker.permit->job_class) ? 1 : 0;
        else if (worker.phase == Phase::busy && !limit.is_rate())
            limit.in_use += matches(limit.subject, worker.job.name) ? 1 : 0;
    }
    if (!worker.permit)
        return;
    for (const auto& queue : worker.permit->rated) {
        if (const auto found = pool.queue_limits.find(queue); found != pool.queue_limits.end())
            ++found->second.in_use;
    }
}

/// How many more jobs this host could start before it next hears from its fleet.
std::int64_t starts_within_reach(const App& app, const Limit& limit, Seconds now) {
    // One more than it has places, so that a limited job gets its turn in a pool that is always busy.
    std::int64_t jobs = 1;
    for (const auto& [name, pool] : app.pools)
        jobs += std::max(0, pool.config.max_workers - pool.count(Phase::busy));
    return jobs + (limit.starts.end() - std::ranges::upper_bound(limit.starts, now - 0.1));
}

} // namespace

void configure_limits(App& app) {
    auto before = std::exchange(app.holds.limits, {});
    const auto add = [&](const std::string& subject, int most, Seconds period) {
        const auto old = std::ranges::find_if(before, [&](const Limit& limit) {
            return limit.subject == subject && limit.is_rate() == (period > 0);
        });
        Limit& limit = app.holds.limits.emplace_back(old == before.end() ? Limit{subject} : *old);
        limit.most = most;
        limit.period = period;
    };
    for (const auto& rule : app.config.jobs) {
        if (rule.rate.jobs > 0)
            add(rule.pattern, rule.rate.jobs, rule.rate.period);
        if (rule.max_running > 0)
            add(rule.pattern, rule.max_running, 0);
    }
}

void update_queue_limits(Pool& pool, Seconds now) {
    for (const auto& [name, queue] : pool.queues) {
        if (queue.rate.jobs == 0 || name.find('*') != std::string::npos)
            continue;
        Limit& limit = pool.queue_limits.try_emplace(name, Limit{name}).first->second;
        limit.most = queue.rate.jobs;
        limit.period = queue.rate.period;
    }
    // A queue that a pattern has found is forgotten whenever it is empty, and its starts must outlast that.
    std::erase_if(pool.queue_limits, [&](const auto& entry) {
        const Limit& limit = entry.second;
        if (const auto queue = pool.queues.find(entry.first); queue != pool.queues.end())
            return queue->second.rate.jobs == 0;
        return limit.starts.empty() || limit.starts.back() + limit.period <= now;
    });
}

void count_use(App& app, Seconds now) {
    each_limit(app, [&](const Pool*, Limit& limit) {
        drop_old_starts(limit, now);
        limit.counted_at = now;
        limit.in_use = std::ssize(limit.starts);
    });
    for (auto& [name, pool] : app.pools) {
        for (const auto& [id, worker] : pool.workers)
            count_use_by(app, pool, worker);
    }
}

std::int64_t room_in(const App& app, const Limit& limit) {
    const int most = app.config.fleet.enabled ? std::min(limit.most, limit.lease.granted) : limit.most;
    return std::max<std::int64_t>(0, most - limit.in_use);
}

std::optional<Seconds> next_room(const Limit& limit) {
    if (limit.starts.empty())
        return std::nullopt;
    return limit.starts.front() + limit.period;
}

void count_start(App& app, Pool& pool, Worker& worker) {
    each_limit_of(app, pool, worker.job, [&](Limit& limit) {
        limit.lease.unused_since = long_ago;
        if (limit.is_rate())
            insert_start(limit, counted_at(limit, worker.job));
    });
}

void count_end(App& app, Pool& pool, const Worker& worker, Seconds now) {
    // A job that has ended has surely begun, so its entry need not be later than this.
    each_limit_of(app, pool, worker.job, [&](Limit& limit) {
        const Seconds entered = counted_at(limit, worker.job);
        const auto entry = std::ranges::lower_bound(limit.starts, entered);
        if (now >= entered || entry == limit.starts.end() || *entry != entered)
            return;
        limit.starts.erase(entry);
        insert_start(limit, now);
    });
}

void want_lease(const App& app, Limit& limit, Seconds now) {
    const auto more = std::min(limit.jobs, starts_within_reach(app, limit, now));
    const auto wanted = std::min<std::int64_t>(limit.most, limit.in_use + more);
    const int in_use = static_cast<int>(limit.in_use);
    limit.lease.want(static_cast<int>(wanted), in_use, in_use, now);
}

std::string describe(const Limit& limit) {
    if (!limit.is_rate())
        return fmt::format("{} at once", limit.most);
    static const std::map<Seconds, const char*> units{{1, "s"}, {60, "m"}, {3600, "h"}, {86'400, "d"}};
    const auto unit = units.find(limit.period);
    return fmt::format("{}/{}", limit.most,
                       unit == units.end() ? format_duration(limit.period) : unit->second);
}

} // namespace drover::policy

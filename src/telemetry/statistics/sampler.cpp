#include "telemetry/statistics/sampler.hpp"

#include <algorithm>

#include "policy/queue_totals.hpp"
#include "policy/scaling/pool_size.hpp"

namespace drover::telemetry {
namespace {

/// A little under the tick of a quiet master, so that each of those ticks takes one.
constexpr Seconds between_samples = 0.9;
/// A master that sleeps ticks once in 5 s. After a longer gap it has not been watching.
constexpr Seconds longest_sleep = 7;
/// A usual boot leaves no mark of an outage in the charts.
constexpr Seconds patience_for_first_reading = 5;
constexpr Seconds between_tidyings = 600;

using Sample = std::map<Statistics::Key, Levels>;

void add_depth(Levels& levels, const policy::Pool& pool, const policy::QueueState& queue) {
    policy::QueueTotals totals;
    totals.add(pool, queue);
    levels.waiting += totals.ready;
    levels.is_capped = levels.is_capped || totals.is_capped;
    levels.is_partial = levels.is_partial || totals.unknown_queues > 0;
}

/// Sums are taken here, at one moment, because the peaks of their parts come at different ones.
Sample sample_of(const policy::App& app) {
    const auto& name = app.config.name;
    Sample sample;
    Levels& of_app = sample[{name, "", ""}];
    Sample over_pools;
    std::map<std::string, int> pools_of_queue;
    for (const auto& [pool_name, pool] : app.pools) {
        Levels& of_pool = sample[{name, pool_name, ""}];
        of_pool.workers = std::ssize(pool.workers);
        of_pool.running = pool.count(policy::Phase::busy);
        of_app.workers += of_pool.workers;
        of_app.running += of_pool.running;
        if (pool.removed)
            continue;
        const auto running = pool.running_by_queue();
        for (const auto& [queue_name, queue] : pool.queues) {
            if (pool.depth == policy::Depth::known && queue.ready() == 0 && !running.contains(queue_name))
                continue;
            const policy::Pool& counting = policy::counting_pool(app, pool, queue_name);
            const policy::QueueState& counted = counting.queues.at(queue_name);
            add_depth(of_pool, counting, counted);
            if (&counting == &pool)
                add_depth(of_app, pool, queue);
            // An outage must not give every idle queue a series, and so use up the names.
            const bool has_known_jobs = counting.depth == policy::Depth::known && counted.ready() > 0;
            if (!has_known_jobs && !running.contains(queue_name))
                continue;
            Levels& of_queue = sample[{name, pool_name, queue_name}];
            Levels& in_all_pools = over_pools[{name, "", queue_name}];
            ++pools_of_queue[queue_name];
            of_queue.running = running.contains(queue_name) ? running.at(queue_name) : 0;
            in_all_pools.running += of_queue.running;
            add_depth(of_queue, counting, counted);
            if (&counting == &pool)
                add_depth(in_all_pools, pool, queue);
        }
    }
    std::erase_if(over_pools, [&](const auto& entry) { return pools_of_queue[entry.first[2]] < 2; });
    sample.merge(over_pools);
    return sample;
}

} // namespace

void Sampler::review(Seconds now, Seconds unix_time) {
    for (const auto& pool : policy::pools_of(host_))
        note_scaling(pool, unix_time);
    const Seconds gap = now - sampled_at_;
    if (gap < between_samples && windows[0].slot_at(now) == windows[0].slot_at(sampled_at_))
        return;
    sampled_at_ = now;
    for (const auto& [name, app] : host_->apps) {
        if (awaits_first_reading(app, now))
            continue;
        expect_jobs(app, now);
        for (const auto& [key, levels] : sample_of(app)) {
            // A sleep may have passed over one of the shortest slots.
            if (const Seconds step = windows[0].step; gap > step && gap < longest_sleep)
                statistics_.sample(key, levels, now - step, unix_time - step);
            statistics_.sample(key, levels, now, unix_time);
        }
    }
    if (now - tidied_at_ > between_tidyings) {
        tidied_at_ = now;
        statistics_.forget_old(now);
        std::erase_if(pending_since_,
                      [this](const auto& entry) { return !host_->apps.contains(entry.first); });
    }
}

void Sampler::note_scaling(policy::PoolRef ref, Seconds unix_time) {
    const auto change = policy::take_size_change(*host_, ref, unix_time);
    if (!change)
        return;
    std::erase_if(statistics_.timeline, [&](const Event& event) {
        return event.at == change->replaces && event.origin.subject() == change->event.origin.subject();
    });
    statistics_.add_to_timeline(change->event);
}

bool Sampler::awaits_first_reading(const policy::App& app, Seconds now) {
    const bool is_pending = std::ranges::any_of(app.pools, [](const auto& entry) {
        return entry.second.depth == policy::Depth::pending && !entry.second.removed;
    });
    if (!is_pending) {
        pending_since_.erase(app.config.name);
        return false;
    }
    return now - pending_since_.try_emplace(app.config.name, now).first->second < patience_for_first_reading;
}

void Sampler::expect_jobs(const policy::App& app, Seconds now) {
    for (const auto& [pool_name, pool] : app.pools) {
        std::size_t named_queues = 0;
        for (const auto& [name, queue] : pool.queues) {
            const auto& lane = pool.lane_of(queue);
            if (lane.found || lane.config.is_pattern() || pool.depth == policy::Depth::pending)
                continue;
            ++named_queues;
            if (named_queues < Statistics::label_limit)
                statistics_.expect(app.config.name, name, now);
        }
    }
}

} // namespace drover::telemetry

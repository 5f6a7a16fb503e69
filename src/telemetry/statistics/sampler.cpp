#include "telemetry/statistics/sampler.hpp"

#include "os/clock.hpp"
#include "policy/scaling/pool_size.hpp"

namespace drover::telemetry {
namespace {

/// A little under the tick of a quiet master, so that each of those ticks takes one.
constexpr Seconds between_samples = 0.9;
constexpr Seconds between_tidyings = 600;

} // namespace

void Sampler::review(Seconds now) {
    const auto pools = policy::pools_of(host_);
    for (const auto& pool : pools)
        note_scaling(pool);
    if (now - sampled_at_ < between_samples)
        return;
    sampled_at_ = now;
    for (const auto& pool : pools)
        sample(pool, now);
    if (now - tidied_at_ > between_tidyings) {
        tidied_at_ = now;
        statistics_.forget_old(now);
    }
}

void Sampler::note_scaling(policy::PoolRef ref) {
    const auto change = policy::take_size_change(*host_, ref, os::unix_time());
    if (!change)
        return;
    std::erase_if(statistics_.timeline, [&](const Event& event) {
        return event.at == change->replaces && event.origin.subject() == change->event.origin.subject();
    });
    statistics_.add_to_timeline(change->event);
}

void Sampler::sample(policy::PoolRef ref, Seconds now) {
    const policy::Pool& pool = *ref.pool;
    const PoolId id = ref.id();
    statistics_.sample({id.app, id.pool, ""}, {.workers = std::ssize(pool.workers)}, now);
    const auto running = pool.running_by_queue();
    std::size_t named_queues = 0;
    for (const auto& [name, queue] : pool.queues) {
        const auto& lane = pool.lane_of(queue);
        if (!lane.found && !lane.config.is_pattern() && pool.depth != policy::Depth::pending) {
            ++named_queues;
            if (named_queues < Statistics::name_limit)
                statistics_.expect(id.app, name, now);
        }
        const int jobs_running = running.contains(name) ? running.at(name) : 0;
        if (queue.waiting > 0 || jobs_running > 0)
            statistics_.sample({id.app, id.pool, name}, {queue.waiting, jobs_running}, now);
    }
}

} // namespace drover::telemetry

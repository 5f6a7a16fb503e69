#include "policy/workers/idle_memory.hpp"

#include <algorithm>

#include "policy/edit.hpp"

namespace drover::policy {
namespace {

/// Ordinary jobs add a few megabytes of code and caches, which the next job would only have to load again.
constexpr Bytes least_heavy_job = 8 * megabyte;
constexpr Seconds shortest_reclaim_wait = 2;
/// A replacement was in vain if a worker of the pool grows again within this time.
constexpr Seconds worthwhile_saving = 30;
constexpr int most_vain_replacements = 5;

bool has_grown(const PrivateMemory& memory) {
    const bool had_heavy_job = memory.peak - memory.at_boot >= std::max(least_heavy_job, memory.at_boot / 2);
    return had_heavy_job && memory.now - memory.at_boot > memory.at_boot / 5;
}

} // namespace

bool memory_trimmed(WorkerRef ref, const PrivateMemory& memory, Seconds now) {
    Pool& pool = edit(ref.pool);
    Worker& worker = edit(ref.worker);
    if (worker.phase == Phase::booting || worker.phase == Phase::busy)
        return false;
    worker.memory = memory.now;
    if (!has_grown(memory))
        return true;
    worker.grown_since = now;
    // Only a job that began after the last replacement tells whether that was worth it.
    if (pool.reclaimed_at && worker.job.started > *pool.reclaimed_at) {
        const bool was_in_vain = worker.job.started - *pool.reclaimed_at < worthwhile_saving;
        pool.vain_reclaims = was_in_vain ? std::min(pool.vain_reclaims + 1, most_vain_replacements) : 0;
        pool.reclaimed_at.reset();
    }
    return true;
}

void replace_grown_workers(const App& app, Pool& pool, Seconds now) {
    // A boot is better spent on jobs that wait, and one that fails would gain nothing.
    if (pool.waiting() > 0 || pool.boot_failures > 0 || app.is_deploying())
        return;
    const Seconds wait = shortest_reclaim_wait * (1 << pool.vain_reclaims);
    for (auto& [id, worker] : pool.workers) {
        const bool is_due = worker.grown_since && now - *worker.grown_since >= wait;
        if (is_due && worker.outgoing == Reason::none && !worker.leaving()) {
            worker.outgoing = Reason::idle_memory;
            pool.reclaimed_at = now;
        }
    }
}

} // namespace drover::policy

#include "policy/scaling/worker_groups.hpp"

namespace drover::policy {
namespace {

void count_in_lane(LaneWorkers& lane, Worker& worker, Seconds now) {
    if (worker.leaving()) {
        ++lane.leaving;
        return;
    }
    ++lane.admitted;
    if (worker.phase == Phase::busy) {
        ++lane.running;
        lane.running_for += now - worker.since;
    } else if (worker.phase == Phase::idle) {
        lane.idle.push_back(&worker);
    } else if (!worker.recalled) {
        ++lane.popping;
    }
}

} // namespace

WorkerGroups::WorkerGroups(const App& app, Pool& pool, Seconds now) : lanes(pool.lanes.size()) {
    for (auto& [id, worker] : pool.workers) {
        if (worker.holds_slot()) {
            ++slots;
            admitted += worker.leaving() ? 0 : 1;
            if (worker.lane >= 0)
                count_in_lane(lanes[static_cast<std::size_t>(worker.lane)], worker, now);
            else if (!worker.leaving())
                ++laneless;
        }
        if (worker.generation > app.current.id)
            // One that timed out counts until it is gone, because its end refuses the candidate.
            proving = proving || !worker.leaving() || worker.killed == Reason::boot_timeout;
        else if (worker.phase == Phase::booting)
            booting += !worker.leaving() || worker.killed == Reason::boot_timeout ? 1 : 0;
        else if (!worker.leaving())
            (worker.outgoing == Reason::none ? fresh : stand_ins).push_back(&worker);
    }
}

} // namespace drover::policy

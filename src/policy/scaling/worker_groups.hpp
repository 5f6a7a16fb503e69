#pragma once

#include "policy/state.hpp"

namespace drover::policy {

struct LaneWorkers {
    int admitted = 0;        ///< Hold a slot here, and are not leaving.
    int leaving = 0;         ///< Hold a slot here until their last job ends.
    int running = 0;         ///< Of the admitted.
    int popping = 0;         ///< Of the admitted: will pop here in a moment.
    Seconds running_for = 0; ///< The running jobs' ages, summed.
    std::vector<Worker*> idle;
};

/// A pool's workers, sorted by what can be done with them.
struct WorkerGroups {
    std::vector<LaneWorkers> lanes;
    std::vector<Worker*> fresh;     ///< Ready, and staying.
    std::vector<Worker*> stand_ins; ///< Ready, and due for replacement.
    int booting = 0;                ///< Of the current generation.
    int slots = 0;
    int admitted = 0;
    int laneless = 0;     ///< Of the admitted: still serve a lane that a reload took away.
    bool proving = false; ///< A worker of the candidate generation exists.

    WorkerGroups(const App& app, Pool& pool, Seconds now);

    [[nodiscard]] int ready() const { return static_cast<int>(fresh.size() + stand_ins.size()); }
};

} // namespace drover::policy

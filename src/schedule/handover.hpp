#pragma once

// How the scheduler and its runs are stored in an upgrade's handover.

#include "base/handover.hpp"
#include "schedule/scheduler.hpp"

namespace drover::schedule {

void serialize(Archive& archive, Scheduler::Saved& saved);

} // namespace drover::schedule

#pragma once

// How the scheduler's state is stored. Besides an upgrade's handover, the state directory, a run's file and a
// fleet's Redis hold parts of it, under the same keys.

#include "base/archive.hpp"
#include "policy/schedule/state.hpp"

namespace drover::policy {

void serialize(Archive& archive, MinuteRecord& record);
void serialize(Archive& archive, OverlapMutex& mutex);
void serialize(Archive& archive, RestOfMinute& rest);
void serialize(Archive& archive, Run& run);
void serialize(Archive& archive, Schedule& schedule);
void serialize(Archive& archive, Task& task);

} // namespace drover::policy

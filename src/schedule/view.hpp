#pragma once

// The scheduler as `drover schedule`, status and the metrics show it.

#include "base/json.hpp"
#include "policy/schedule/state.hpp"
#include "telemetry/snapshot.hpp"

namespace drover::schedule {

/// Nothing for an app without `schedule`.
std::optional<telemetry::ScheduleSnapshot> snapshot_of(const policy::App& app,
                                                       const policy::Schedules& schedules, Seconds now);

/// One entry of `tasks` in the answer to `schedule`.
Json task_as_json(const std::string& app, const policy::Schedule& schedule, const policy::Task& task,
                  policy::Clocks clocks);

} // namespace drover::schedule

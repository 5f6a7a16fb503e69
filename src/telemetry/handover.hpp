#pragma once

// How the log's settings, the statistics and the alerts are stored in an upgrade's handover.

#include "policy/handover.hpp"
#include "telemetry/alerts/alert_monitor.hpp"

namespace drover::telemetry {

void serialize(Archive& archive, AlertMonitor::Saved& saved);
void serialize(Archive& archive, Log::Settings& settings);
/// The history's file has slots in this form too.
void serialize(Archive& archive, Slot& slot);
void serialize(Archive& archive, Statistics& statistics);

} // namespace drover::telemetry

#pragma once

#include "telemetry/snapshot.hpp"
#include "telemetry/statistics/statistics.hpp"

namespace drover::telemetry {

/// In Prometheus's text format. The counters and histograms of jobs come from `statistics`.
std::string metrics_text(const Snapshot& snapshot, const Statistics& statistics);

} // namespace drover::telemetry

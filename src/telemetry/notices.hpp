#pragma once

// What is wrong, for the head of `drover top` and of the dashboard.

#include "telemetry/snapshot.hpp"

namespace drover::telemetry {

/// One notice for each kind of trouble, the worst first. What follows from a broker's outage is part of that.
std::vector<NoticeSnapshot> notices_of(const Snapshot& snapshot);

} // namespace drover::telemetry

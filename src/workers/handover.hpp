#pragma once

// How the workers' processes are stored in an upgrade's handover.

#include "base/handover.hpp"
#include "workers/supervisor.hpp"

namespace drover::workers {

void serialize(Archive& archive, Supervisor::Saved& saved);

} // namespace drover::workers

#pragma once

// How the programs and their processes are stored in an upgrade's handover.

#include "base/handover.hpp"
#include "programs/supervisor.hpp"

namespace drover::programs {

void serialize(Archive& archive, Supervisor::Saved& saved);

} // namespace drover::programs

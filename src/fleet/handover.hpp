#pragma once

// How this master's place in its fleets is stored in an upgrade's handover.

#include "base/handover.hpp"
#include "fleet/fleets.hpp"

namespace drover::fleet {

void serialize(Archive& archive, Fleets::Saved& saved);

} // namespace drover::fleet

#pragma once

namespace drover::master {

/// The second half of `drover upgrade`, in the new binary: carries on from the handover in the file `state`,
/// until the master stops. If it cannot, it executes the old binary again. Throws std::exception.
void take_over(int state);

} // namespace drover::master

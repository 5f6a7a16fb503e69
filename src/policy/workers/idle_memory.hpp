#pragma once

// Replaces an idle worker that still holds memory from a heavy job. If the next heavy job keeps coming soon
// after that, the pool waits longer each time, until it no longer replaces workers between such jobs.

#include "policy/ref.hpp"

namespace drover::policy {

/// What a worker holds for itself, without the pages that it shares.
struct PrivateMemory {
    Bytes at_boot = 0;
    Bytes peak = 0;
    Bytes now = 0;
};

/// An idle worker has given back what it could. False for a worker that cannot have sent this report.
bool memory_trimmed(WorkerRef ref, const PrivateMemory& memory, Seconds now);

/// Marks the workers that have held such memory for long enough, so that they are replaced.
void replace_grown_workers(const App& app, Pool& pool, Seconds now);

} // namespace drover::policy

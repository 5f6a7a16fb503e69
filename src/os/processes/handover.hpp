#pragma once

// How a process is stored in an upgrade's handover.

#include "base/archive.hpp"
#include "os/processes/process.hpp"

namespace drover::os {

inline void serialize(Archive& archive, Process& process) {
    archive.field("pid", process.pid);
    archive.field("started", process.started);
}

} // namespace drover::os

#pragma once

#include "base/json.hpp"
#include "bridge/protocol/details.hpp"
#include "os/processes/waiting.hpp"

namespace drover::workers {

/// A process that the running job has started.
struct Subprocess {
    pid_t pid = 0;
    std::string program;
    Seconds age = 0;
    Seconds cpu_time = 0;
    Bytes memory = 0;
};

/// What a job is waiting on, from what its worker has noted and what the kernel shows. It has a `kind`, and a
/// `text` for people. Null if nothing is known. `subprocesses` has each after its parent.
Json waiting_on(const std::optional<bridge::Activity>& activity, const os::Waiting& process,
                const std::vector<Subprocess>& subprocesses, Seconds now);

} // namespace drover::workers

#include "programs/handover.hpp"

#include "os/processes/handover.hpp"
#include "policy/handover.hpp"

namespace drover::programs {

static void serialize(Archive& archive, ProgramInfo& info) {
    archive.field("program", info.program);
    archive.field("instance", info.instance);
    archive.field("token", info.token);
    archive.field("release", info.release);
    archive.field("process", info.process);
    archive.field("is_child", info.is_child);
    archive.field("wait_status", info.wait_status);
    archive.field("killed", info.killed);
}

static void serialize(Archive& archive, Supervisor::SavedProcess& process) {
    archive.field("facts", process.info);
    archive.field("output", process.output);
    archive.field("unfinished_line", process.unfinished_line);
    archive.field("run_outputs", process.run_outputs);
}

void serialize(Archive& archive, Supervisor::Saved& saved) {
    archive.field("programs", saved.programs);
    archive.field("program_processes", saved.processes);
}

} // namespace drover::programs

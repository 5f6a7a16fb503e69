#include "schedule/handover.hpp"

#include "os/processes/handover.hpp"
#include "policy/schedule/handover.hpp"

namespace drover::schedule {

static void serialize(Archive& archive, Scheduler::SavedRun& run) {
    archive.field("token", run.info.token);
    archive.field("app", run.info.app);
    archive.field("user", run.info.user);
    archive.field("release", run.info.release);
    archive.field("process", run.info.process);
    archive.field("is_child", run.info.is_child);
    archive.field("report_read", run.info.report_read);
    archive.field("exit", run.info.exit);
    archive.field("output", run.output);
    archive.field("unfinished_line", run.unfinished_line);
}

void serialize(Archive& archive, Scheduler::Saved& saved) {
    archive.field("schedules", saved.schedules);
    archive.field("schedule_runs", saved.runs);
}

} // namespace drover::schedule

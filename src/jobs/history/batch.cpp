#include "jobs/history/batch.hpp"

#include "config/handover.hpp"

namespace drover::jobs {

void serialize(Archive& archive, Attempt& attempt) {
    archive.field("id", attempt.id);
    archive.field("class", attempt.job_class);
    archive.field("queue", attempt.queue);
    archive.field("tags", attempt.tags);
    archive.field("error", attempt.error);
    archive.field("ended", attempt.time);
    archive.field("app", attempt.app);
    archive.field("pool", attempt.pool);
    archive.field("attempt", attempt.attempt);
    archive.field("outcome", attempt.outcome);
    archive.field("run", attempt.run);
    archive.field("wait", attempt.wait);
    archive.field("host", attempt.host);
    archive.field("release", attempt.release);
    archive.field("pid", attempt.pid);
    archive.field("memory", attempt.memory);
}

void serialize(Archive& archive, StoredSlot& slot) {
    archive.field("window", slot.window);
    archive.field("number", slot.number);
    archive.field("series", slot.series);
    archive.field("slot", slot.slot);
}

void serialize(Archive& archive, StoredEvent& event) {
    archive.field("at", event.at);
    archive.field("event", event.event);
}

void serialize(Archive& archive, Commit& commit) {
    archive.field("settings", commit.settings);
    archive.field("now", commit.now);
    archive.field("unix_time", commit.unix_time);
    archive.field("loads", commit.loads);
}

void serialize(Archive& archive, CommitResult& result) {
    archive.field("problem", result.problem);
    archive.field("damage", result.damage);
    archive.field("is_new_file", result.is_new_file);
}

} // namespace drover::jobs

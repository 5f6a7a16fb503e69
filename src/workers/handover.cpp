#include "workers/handover.hpp"

#include "os/processes/handover.hpp"
#include "policy/handover.hpp"
#include "queues/handover.hpp"

namespace drover::bridge {

static void serialize(Archive& archive, Reservation& reservation) {
    archive.field("number", reservation.number);
    archive.field("backoff", reservation.backoff);
    archive.field("lease", reservation.retry_after);
    archive.field("length", reservation.length);
    archive.field("ticket", reservation.ticket);
    archive.field("is_last_try", reservation.is_last_try);
    archive.field("retry_until", reservation.retry_until);
}

static void serialize(Archive& archive, Attempt& attempt) {
    archive.field("number", attempt.number);
    archive.field("timed_out", attempt.timed_out);
    archive.field("must_wait", attempt.holds_something);
    archive.field("locks", attempt.locks);
    archive.field("tags", attempt.tags);
}

} // namespace drover::bridge

namespace drover::workers {

static void serialize(Archive& archive, WorkerInfo& info) {
    archive.field("token", info.token);
    archive.field("user", info.user);
    archive.field("release", info.release);
    archive.field("process", info.process);
    archive.field("is_child", info.is_child);
    archive.field("template_token", info.template_token);
    archive.field("cgroup", info.cgroup);
    archive.field("attached", info.attached);
    archive.field("detached", info.detached);
    archive.field("broker", info.connection);
    archive.field("reservation", info.reservation);
    archive.field("pop_error", info.pop_error);
    archive.field("own_reason", info.own_reason);
    archive.field("last_words", info.last_words);
    archive.field("why_killed", info.why_killed);
    archive.field("subprocesses", info.subprocesses);
    archive.field("attempt", info.attempt);
}

static void serialize(Archive& archive, Supervisor::SavedWorker& worker) {
    archive.field("app", worker.pool.app);
    archive.field("pool", worker.pool.pool);
    archive.field("id", worker.id);
    archive.field("facts", worker.info);
    archive.field("channel", worker.channel);
    archive.field("unread", worker.unread);
    archive.field("unfinished_line", worker.unfinished_line);
    archive.field("output", worker.output);
}

void serialize(Archive& archive, Supervisor::Saved& saved) {
    archive.field("workers", saved.workers);
    archive.field("shared_outputs", saved.shared_outputs);
}

} // namespace drover::workers

// How holds, and what is known of an app's releases, are stored in an upgrade's handover.

#include "policy/handover.hpp"

#include "base/archive.hpp"

namespace drover::policy {

void serialize(Archive& archive, HoldSupport& support) {
    archive.by_position(support, {HoldSupport::unknown, HoldSupport::queues, HoldSupport::classes});
}

void serialize(Archive& archive, HeldGroup& group) {
    archive.field("class", group.job_class);
    archive.field("jobs", group.jobs);
    archive.field("has_had_to_wait", group.has_had_to_wait);
    archive.field("served_at", group.served_at);
}

void serialize(Archive& archive, Permit& permit) {
    archive.field("skipped", permit.skipped);
    archive.field("rated", permit.rated);
    archive.field("group", permit.group);
    archive.field("queue", permit.queue);
    archive.field("class", permit.job_class);
}

void serialize(Archive& archive, HoldTarget& target) {
    archive.field("pool", target.pool);
    archive.field("queue", target.queue);
    archive.field("class", target.job_class);
}

void serialize(Archive& archive, Pause& pause) {
    archive.whole(pause.target);
    archive.field("since", pause.since);
    archive.field("until", pause.until);
}

void serialize(Archive& archive, Limit& limit) {
    archive.field("subject", limit.subject);
    archive.field("most", limit.most);
    archive.field("period", limit.period);
    archive.field("starts", limit.starts);
    archive.field("lease", limit.lease);
    archive.field("holding_since", limit.holding_since);
    archive.field("last_held", limit.last_held);
}

static void serialize(Archive& archive, BreakerState& state) {
    archive.by_position(state, {BreakerState::closed, BreakerState::open, BreakerState::recovering});
}

static void serialize(Archive& archive, Breaker& breaker) {
    archive.field("state", breaker.state);
    archive.field("failed_jobs", breaker.failed_jobs);
    archive.field("error", breaker.error);
    archive.field("opened_at", breaker.opened_at);
    archive.field("changed_at", breaker.changed_at);
    archive.field("wait", breaker.wait);
    archive.field("retry_at", breaker.retry_at);
    archive.field("step", breaker.step);
    archive.field("started", breaker.started);
    archive.field("passed", breaker.passed);
}

static void serialize(Archive& archive, HoldRules& rules) {
    archive.field("classes", rules.classes);
    archive.field("holds_queues", rules.holds_queues);
    archive.field("asks_after_failure", rules.asks_after_failure);
}

void serialize(Archive& archive, Holds& holds) {
    archive.field("pauses", holds.pauses);
    archive.field("fleet_pauses", holds.fleet_pauses);
    archive.field("limits", holds.limits);
    archive.field("breakers", holds.breakers);
    archive.field("missing_classes", holds.missing_classes);
    archive.field("rules", holds.rules);
    archive.field("revision", holds.revision);
    archive.field("blocked_classes", holds.blocked_classes);
}

static void serialize(Archive& archive, TrackRecord& record) {
    archive.field("failures", record.failures);
    archive.field("attempts", record.attempts);
    archive.field("last_at", record.last_at);
    archive.field("last_error", record.last_error);
    archive.field("has_passed", record.has_passed);
}

void serialize(Archive& archive, Releases& releases) {
    archive.field("earlier", releases.earlier);
    archive.field("first_generation", releases.first_generation);
    archive.field("switched_at", releases.switched_at);
    archive.field("rolled_back_at", releases.rolled_back_at);
    archive.field("blamed", releases.blamed);
    archive.field("follows_bad_release", releases.follows_bad_release);
    archive.field("before", releases.before);
    archive.field("present", releases.present);
}

} // namespace drover::policy

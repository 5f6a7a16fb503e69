#include "policy/holds/permits.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "policy/deploy/watch.hpp"
#include "policy/edit.hpp"
#include "policy/holds/allowance.hpp"
#include "policy/holds/breaker.hpp"
#include "policy/holds/review.hpp"
#include "policy/scaling/lanes.hpp"
#include "policy/workers/reports.hpp"

namespace drover::policy {
namespace {

constexpr std::size_t missing_class_limit = 200;

/// Puts the group that is next in this queue into the permit, if a held job should start now.
void choose_group(const std::string& name, QueueState& queue, Permit& permit, Seconds now) {
    const auto next = std::ranges::min_element(queue.held, {}, [](const auto& entry) {
        return std::pair(entry.second.releasable == 0, entry.second.served_at);
    });
    if (next == queue.held.end() || next->second.releasable == 0)
        return;

    // Held jobs are the oldest, so they go first. But a backlog of them must not hold up the other classes.
    HeldGroup& group = next->second;
    const bool gives_way = group.has_had_to_wait && queue.waiting > 0 && queue.held_job_went_last;
    queue.held_job_went_last = !gives_way;
    if (gives_way)
        return;
    group.served_at = now;
    group.offered_at.reset();
    permit.group = next->first;
    permit.queue = name;
    permit.job_class = group.job_class;
}

Permit make_permit(const App& app, Pool& pool, const Worker& worker, Seconds now) {
    const Lane* lane = pool.lane_of(worker);
    // An order to stop is on its way to such a worker, and would come only after this pop.
    if (!lane || worker.leaving() || is_condemned(app, worker))
        return {.skipped = {"*"}};

    Permit permit{.expects_job = lane->waiting > 0};
    for (const auto& name : split(lane->config.name, ',')) {
        const auto queue = pool.queues.find(name);
        if (queue == pool.queues.end() || queue->second.allowance == 0) {
            permit.skipped.push_back(name);
            continue;
        }
        if (pool.queue_limits.contains(name))
            permit.rated.push_back(name);
        if (!permit.group && worker.hold_support == HoldSupport::classes)
            choose_group(name, queue->second, permit, now);
    }
    // A job that has failed before may be a bad one, and has fewer tries to spare.
    permit.prefers_untried = permit.group && is_breaker_open(app, permit.job_class);
    return permit;
}

} // namespace

void hold_support_known(WorkerRef ref, HoldSupport support) {
    edit(ref.worker).hold_support = support;
    if (ref.pool->hold_support == HoldSupport::unknown)
        edit(ref.pool).hold_support = support;
}

std::optional<PermitAnswer> request_permit(Ref<Host> host, WorkerRef ref, Seconds now) {
    if (!worker_popping(ref, now))
        return std::nullopt;
    App& app = edit(ref.app);
    Worker& worker = edit(ref.worker);
    worker.permit.reset();
    update_holds(edit(host), app, now);

    PermitAnswer answer{.has_new_rules = worker.rules_revision != app.holds.revision,
                        .permit = make_permit(app, edit(ref.pool), worker, now)};
    worker.permit = answer.permit;
    worker.rules_revision = app.holds.revision;
    worker.rules_sent.reset();
    return answer;
}

void held_jobs_reported(WorkerRef ref, const std::string& queue, const HeldReport& report,
                        std::int64_t set_aside) {
    Pool& pool = edit(ref.pool);
    const auto found = pool.queues.find(queue);
    if (found == pool.queues.end())
        return;
    QueueState& state = found->second;
    apply_held_report(pool, state, report);
    if (const auto group = state.held.find(report.group); group != state.held.end())
        group->second.has_just_changed = true;
    if (auto& permit = edit(ref.worker).permit;
        permit && permit->group == report.group && permit->queue == queue)
        permit->is_used = true;
    // Jobs that have been set aside must not count as waiting too.
    set_waiting(pool, state, std::max<std::int64_t>(0, state.waiting - set_aside));
}

void class_is_missing(Ref<Host> host, WorkerRef ref, const std::string& job_class, Seconds now) {
    App& app = edit(ref.app);
    auto& missing = app.holds.missing_classes;
    const bool runs_rollback = app.current.is_rollback() && ref.worker->generation == app.current.id;
    if (!runs_rollback || missing.size() >= missing_class_limit ||
        !missing.try_emplace(job_class, now).second)
        return;
    edit(host).note(Level::warning, app, nullptr, 0,
                    job_class + " is not in the rolled-back release, so it is held until the next deploy",
                    Topic::hold);
}

} // namespace drover::policy

#include "policy/scaling/depth.hpp"

#include <algorithm>

#include "policy/edit.hpp"
#include "policy/holds/allowance.hpp"
#include "policy/scaling/lanes.hpp"

namespace drover::policy {
namespace {

/// Each queue can cost a worker one query.
constexpr std::size_t pause_checks_per_second = 100;

std::int64_t jobs_in(const QueueState& queue) {
    return queue.ready() + queue.held_jobs();
}

/// Returns the jobs that wait. To a pool that cannot hold a class, held jobs are jobs like any other.
std::int64_t take_held_reports(Pool& pool, QueueState& queue, const DepthReading& reading) {
    if (pool.hold_support == HoldSupport::classes) {
        apply_held_reports(pool, queue, reading.held, reading.lists_all_held);
        return reading.waiting;
    }
    apply_held_reports(pool, queue, {}, true);
    std::int64_t waiting = reading.waiting;
    for (const HeldReport& report : reading.held)
        waiting += report.jobs;
    return waiting;
}

} // namespace

void depth_asked(Ref<Pool> ref, const std::string& queue) {
    Pool& pool = edit(ref);
    const auto found = pool.queues.find(queue);
    if (found == pool.queues.end())
        return;
    found->second.started_since_asked = 0;
    for (auto& [id, group] : found->second.held)
        group.has_just_changed = false;
}

DepthChange depth_read(Ref<Pool> ref, const std::string& queue, const DepthReading& reading, Seconds now) {
    Pool& pool = edit(ref);
    const auto found = pool.queues.find(queue);
    if (found == pool.queues.end())
        return DepthChange::none;
    QueueState& state = found->second;
    const std::int64_t before = pool.depth == Depth::known ? jobs_in(state) : -1;
    const std::int64_t waiting_before = state.waiting;
    pool.depth = Depth::known;
    ++pool.readings;
    const std::int64_t waiting = take_held_reports(pool, state, reading);
    set_waiting(pool, state, std::max<std::int64_t>(0, waiting - state.started_since_asked.value_or(0)));
    state.started_since_asked.reset();
    state.oldest = reading.oldest;
    state.capped = reading.capped;
    state.delayed = reading.delayed;
    state.backlog.read(state.ready(), now);
    if (Lane& lane = pool.lane_of(state); lane.waiting == 0)
        lane.empty_pops = 0;
    if (jobs_in(state) > before || state.waiting > waiting_before)
        return DepthChange::rose;
    return jobs_in(state) == before && state.waiting == waiting_before ? DepthChange::none
                                                                       : DepthChange::fell;
}

void depth_lost(Ref<Pool> ref) {
    Pool& pool = edit(ref);
    pool.depth = Depth::unknown;
    for (auto& [name, queue] : pool.queues)
        set_waiting(pool, queue, 0);
}

void connection_changed(Ref<Pool> ref) {
    edit(ref).depth = Depth::pending;
    edit(ref).place.reset();
}

void broker_recovered(Ref<Pool> ref) {
    edit(ref).retry_at = long_ago;
}

bool maintenance_seen(Ref<Pool> ref, bool is_down) {
    Pool& pool = edit(ref);
    if (pool.maintenance == is_down)
        return false;
    pool.maintenance = is_down;
    count_waiting(pool);
    return true;
}

bool pauses_seen(Ref<Pool> ref, const std::set<std::string>& paused) {
    Pool& pool = edit(ref);
    bool changed = false;
    pool.paused_queues = 0;
    for (auto& [name, queue] : pool.queues) {
        const bool is_paused = paused.contains(name);
        pool.paused_queues += is_paused ? 1 : 0;
        if (queue.paused == is_paused)
            continue;
        queue.paused = is_paused;
        pool.lane_of(queue).empty_pops = 0;
        changed = true;
    }
    count_waiting(pool);
    return changed;
}

std::vector<std::string> queues_to_check_for_pause(Ref<Pool> ref, bool suspected, Seconds now) {
    Pool& pool = edit(ref);
    const Seconds usual_gap =
        std::max(1.0, static_cast<double>(pool.queues.size()) / pause_checks_per_second);
    if (now - pool.pauses_asked < (suspected ? usual_gap / 20 : usual_gap))
        return {};
    pool.pauses_asked = now;
    // Among many queues, a pause matters only where jobs wait.
    const bool checks_all = pool.queues.size() <= pause_checks_per_second;
    std::vector<std::string> names;
    for (const auto& [name, queue] : pool.queues) {
        if (checks_all || queue.paused || queue.waiting > 0)
            names.push_back(name);
    }
    return names;
}

} // namespace drover::policy

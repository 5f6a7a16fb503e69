#include "policy/holds/pauses.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/edit.hpp"

namespace drover::policy {
namespace {

bool part_covers(const std::string& wide, const std::string& narrow) {
    return wide.empty() || (!narrow.empty() && matches(wide, narrow));
}

/// Whether this worker's pop has been permitted something that is paused now.
bool has_outdated_permit(const App& app, const Pool& pool, const Worker& worker) {
    const Lane* lane = pool.lane_of(worker);
    if (!worker.permit || !lane)
        return worker.permit.has_value();
    const Permit& permit = *worker.permit;
    if (permit.group && is_paused(app.holds, {pool.config.name, permit.queue, permit.job_class}))
        return true;
    return std::ranges::any_of(split(lane->config.name, ','), [&](const std::string& queue) {
        return is_paused(app.holds, {pool.config.name, queue, ""}) &&
               std::ranges::count(permit.skipped, queue) == 0;
    });
}

} // namespace

std::string describe(const HoldTarget& target) {
    std::vector<std::string> parts;
    if (!target.job_class.empty())
        parts.push_back("class " + target.job_class);
    if (!target.queue.empty())
        parts.push_back("queue " + target.queue);
    return join(parts, " on ");
}

std::string describe(const Pause& pause, Seconds unix_time) {
    auto text = pause.target.is_whole_pools() ? "paused" : describe(pause.target) + " is paused";
    if (pause.until > 0)
        text += " for " + format_duration(std::round(pause.until - unix_time));
    return text;
}

std::string describe_remaining(const std::vector<Pause>& pauses, const char* ending, Seconds unix_time) {
    std::string text;
    for (const Pause& pause : pauses) {
        const auto pool = pause.target.pool.empty() ? "" : ", in the pool " + pause.target.pool;
        if (!pause.target.is_whole_pools())
            text.append("\nstill: ").append(describe(pause, unix_time)).append(pool).append(ending);
    }
    return text;
}

bool covers(const HoldTarget& wide, const HoldTarget& narrow) {
    return part_covers(wide.pool, narrow.pool) && part_covers(wide.queue, narrow.queue) &&
           part_covers(wide.job_class, narrow.job_class);
}

bool is_ended_by(const HoldTarget& target, const Pause& pause) {
    const bool is_same_kind = target.job_class.empty() == pause.target.job_class.empty() &&
                              target.is_whole_pools() == pause.target.is_whole_pools();
    return is_same_kind && covers(target, pause.target);
}

bool is_paused(const Holds& holds, const HoldTarget& job) {
    const auto holds_it = [&](const Pause& pause) {
        return !pause.target.is_whole_pools() && covers(pause.target, job);
    };
    return std::ranges::any_of(holds.pauses, holds_it) || std::ranges::any_of(holds.fleet_pauses, holds_it);
}

bool pauses_pool(const std::vector<Pause>& pauses, const std::string& pool) {
    return std::ranges::any_of(pauses,
                               [&](const Pause& pause) { return covers(pause.target, {.pool = pool}); });
}

void add_pause(std::vector<Pause>& pauses, Pause pause) {
    const auto same = std::ranges::find(pauses, pause.target, &Pause::target);
    if (same == pauses.end())
        pauses.push_back(std::move(pause));
    else if (same->until != 0)
        same->until = pause.until;
}

int end_pauses(std::vector<Pause>& pauses, const App& app, const HoldTarget& target) {
    // To resume one pool of a paused app leaves each of the others paused.
    const auto of_app = std::ranges::find(pauses, HoldTarget{}, &Pause::target);
    if (target.is_whole_pools() && !target.pool.empty() && of_app != pauses.end()) {
        // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the entry is erased below
        const Pause whole = *of_app;
        pauses.erase(of_app);
        for (const auto& entry : app.pools)
            add_pause(pauses, {{.pool = entry.first}, whole.since, whole.until});
    }
    const auto is_ended = [&](const Pause& pause) { return is_ended_by(target, pause); };
    return static_cast<int>(std::erase_if(pauses, is_ended));
}

bool expire_pauses(Ref<Host> host, PausesByApp& pauses, Seconds unix_time) {
    const auto is_over = [&](const Pause& pause) { return pause.until > 0 && pause.until <= unix_time; };
    bool any_has_ended = false;
    for (auto& [app, its_pauses] : pauses) {
        for (const Pause& pause : its_pauses) {
            if (!is_over(pause))
                continue;
            any_has_ended = true;
            const auto what = pause.target.is_whole_pools() ? "" : describe(pause.target) + " is ";
            edit(host).events.push_back(
                {Level::info, {app, pause.target.pool}, what + "resumed: its time is up", Topic::hold});
        }
        std::erase_if(its_pauses, is_over);
    }
    std::erase_if(pauses, [](const auto& entry) { return entry.second.empty(); });
    return any_has_ended;
}

std::optional<Seconds> time_to_next_end(const PausesByApp& pauses, Seconds unix_time) {
    std::optional<Seconds> first;
    for (const auto& entry : pauses) {
        for (const Pause& pause : entry.second) {
            if (pause.until > 0 && (!first || pause.until - unix_time < *first))
                first = pause.until - unix_time;
        }
    }
    return first;
}

bool have_pauses_taken_effect(const App& app) {
    if (!app.holds.rules.asks_before_each_pop())
        return true;
    for (const auto& [name, pool] : app.pools) {
        for (const auto& [id, worker] : pool.workers) {
            if (!worker.holds_slot() || takes_no_more_jobs(worker))
                continue;
            const bool knows_rules = worker.rules_revision == app.holds.revision && !worker.rules_sent;
            if (!knows_rules || has_outdated_permit(app, pool, worker))
                return false;
        }
    }
    return true;
}

} // namespace drover::policy

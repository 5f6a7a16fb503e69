#include "policy/scaling/lanes.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "policy/edit.hpp"

namespace drover::policy {
namespace {

constexpr Seconds linger = 1;

/// `moved_to` gives each old lane's new place, or -1.
void move_workers(Pool& pool, const std::vector<int>& moved_to) {
    for (auto& [id, worker] : pool.workers) {
        if (worker.lane >= 0)
            worker.lane = moved_to[static_cast<std::size_t>(worker.lane)];
    }
}

config::Queue named(config::Queue pattern, const std::string& name) {
    pattern.name = name;
    return pattern;
}

/// Empty while it is not known.
const std::string& connection_of(const Pool& pool) {
    return pool.config.work.connection.empty() ? pool.connection : pool.config.work.connection;
}

bool names(const Pool& pool, const std::string& queue) {
    const auto state = pool.queues.find(queue);
    return !pool.removed && state != pool.queues.end() && !pool.lane_of(state->second).found;
}

std::int64_t startable_in(const Pool& pool, const QueueState& queue) {
    return pool.holds_back(queue) ? 0 : std::min(queue.ready(), queue.allowance);
}

} // namespace

void build_lanes(const App& app, Pool& pool) {
    auto queues = pool.config.queues;
    if (queues.empty())
        queues.push_back({pool.default_queue});
    auto wanted = queues;
    if (pool.config.balance == config::Balance::priority) {
        std::vector<std::string> all;
        std::ranges::transform(queues, std::back_inserter(all), &config::Queue::name);
        wanted = {{join(all, ",")}};
    }

    const auto old_lanes = std::exchange(pool.lanes, {});
    auto old_queues = std::exchange(pool.queues, {});
    pool.held_groups = 0;
    std::map<std::string, std::size_t> old_index;
    for (std::size_t i = 0; i < old_lanes.size(); ++i)
        old_index[old_lanes[i].config.name] = i;
    std::vector<int> moved_to(old_lanes.size(), -1);
    const auto add_lane = [&](const config::Queue& queue, bool found) {
        const auto old = old_index.find(queue.name);
        if (old != old_index.end())
            moved_to[old->second] = static_cast<int>(pool.lanes.size());
        Lane& lane = pool.lanes.emplace_back(old == old_index.end() ? Lane{} : old_lanes[old->second]);
        lane.config = queue;
        lane.found = found;
    };
    const auto add_queue = [&](const config::Queue& entry, std::size_t lane) {
        QueueState& queue = pool.queues[entry.name];
        queue = old_queues[entry.name];
        queue.rate = entry.rate;
        pool.held_groups += static_cast<int>(queue.held.size());
        queue.lane = static_cast<int>(std::min(lane, pool.lanes.size() - 1));
    };
    for (const auto& queue : wanted)
        add_lane(queue, false);
    for (std::size_t i = 0; i < queues.size(); ++i)
        add_queue(queues[i], i);
    for (const Lane& old : old_lanes) {
        if (const auto* pattern = pattern_for(app, pool, old.config.name)) {
            add_lane(named(*pattern, old.config.name), true);
            add_queue(named(*pattern, old.config.name), pool.lanes.size());
        }
    }
    move_workers(pool, moved_to);
    // A running job whose lane has gone counts against the lane that now serves its queue, if there is one.
    for (auto& [id, worker] : pool.workers) {
        if (worker.lane < 0 && worker.phase == Phase::busy && pool.queues.contains(worker.job.queue)) {
            worker.lane = pool.queues.at(worker.job.queue).lane;
            worker.old_limits = true;
        }
    }
    count_waiting(pool);
}

const config::Queue* pattern_for(const App& app, const Pool& pool, const std::string& queue) {
    const auto& queues = pool.config.queues;
    const auto pattern = std::ranges::find_if(
        queues, [&](const config::Queue& each) { return each.is_pattern() && matches(each.name, queue); });
    const auto is_rival = [&](const auto& entry) {
        const auto& ours = connection_of(pool);
        const auto& theirs = connection_of(entry.second);
        return (ours == theirs || ours.empty() || theirs.empty()) && names(entry.second, queue);
    };
    // The name comes from the app, and goes into a comma list and a process's title.
    if (pattern == queues.end() || queue.empty() || queue.size() > config::queue_name_limit ||
        queue.find_first_of(",*") != std::string::npos || printable(queue) != queue ||
        std::ranges::any_of(app.pools, is_rival))
        return nullptr;
    return &*pattern;
}

void queue_found(PoolRef ref, const std::string& queue, Seconds now) {
    const App& app = *ref.app;
    Pool& pool = edit(ref.pool);
    const auto* pattern = pool.queues.contains(queue) ? nullptr : pattern_for(app, pool, queue);
    if (!pattern)
        return;
    pool.queues[queue].lane = static_cast<int>(pool.lanes.size());
    pool.queues[queue].rate = pattern->rate;
    Lane& lane = pool.lanes.emplace_back(Lane{named(*pattern, queue), true, now});
    // It joins the end of the line, or a stream of new queues would starve the old ones.
    lane.turn.last_served = now;
}

bool is_dormant(const Lane& lane, Seconds now) {
    return lane.found && now - lane.last_work > linger;
}

void forget_empty_queues(Pool& pool, Seconds now) {
    if (!pool.lanes.back().found)
        return;
    std::vector<bool> has_worker(pool.lanes.size());
    for (const auto& [id, worker] : pool.workers) {
        if (worker.lane < 0)
            continue;
        has_worker[static_cast<std::size_t>(worker.lane)] = true;
        if (worker.phase == Phase::busy)
            pool.lane_of(worker)->last_work = now;
    }
    for (const auto& [name, queue] : pool.queues) {
        if (queue.waiting > 0 || !queue.held.empty() || pool.depth != Depth::known)
            pool.lane_of(queue).last_work = now;
    }
    std::vector<int> moved_to(pool.lanes.size(), -1);
    std::size_t kept = 0;
    for (std::size_t i = 0; i < pool.lanes.size(); ++i) {
        if (is_dormant(pool.lanes[i], now) && !has_worker[i]) {
            pool.queues.erase(pool.lanes[i].config.name);
            continue;
        }
        moved_to[i] = static_cast<int>(kept);
        if (kept != i)
            pool.lanes[kept] = std::move(pool.lanes[i]);
        ++kept;
    }
    if (kept == pool.lanes.size())
        return;
    pool.lanes.resize(kept);
    for (auto& [name, queue] : pool.queues)
        queue.lane = moved_to[static_cast<std::size_t>(queue.lane)];
    move_workers(pool, moved_to);
}

void set_waiting(Pool& pool, QueueState& queue, std::int64_t waiting) {
    const std::int64_t before = startable_in(pool, queue);
    queue.waiting = waiting;
    pool.lane_of(queue).waiting += startable_in(pool, queue) - before;
}

void count_waiting(Pool& pool) {
    for (Lane& lane : pool.lanes) {
        lane.waiting = 0;
        lane.refill = 0;
    }
    for (const auto& [name, queue] : pool.queues) {
        pool.lane_of(queue).waiting += startable_in(pool, queue);
        pool.lane_of(queue).refill += queue.refill;
    }
}

} // namespace drover::policy

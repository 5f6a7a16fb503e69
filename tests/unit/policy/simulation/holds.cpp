// How the modelled workers and broker hold jobs.

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "policy/holds/pauses.hpp"
#include "policy/holds/permits.hpp"
#include "policy/holds/review.hpp"
#include "policy/simulation/world.hpp"

namespace drover::test {

using namespace policy;

void World::push_class(const std::string& job_class, int count, Seconds length, const std::string& queue) {
    for (int i = 0; i < count; ++i)
        queues_[queue].push_back(
            {.queue = queue, .length = length, .pushed = now, .job_class = job_class, .number = ++pushed});
    read_depth();
}

void World::hold(const HoldTarget& target) {
    add_pause(app().holds.pauses, {target, now});
    plan();
}

void World::end_hold(const HoldTarget& target) {
    end_pauses(app().holds.pauses, app(), target);
    holds_in_effect_.clear();
    plan();
}

int World::held(const std::string& queue) const {
    std::size_t jobs = 0;
    for (const auto& [name, groups] : held_) {
        for (const auto& group : groups)
            jobs += queue.empty() || name == queue ? group.second.size() : 0;
    }
    return static_cast<int>(jobs);
}

int World::unfinished() const {
    int jobs = held() + running();
    for (const auto& queue : queues_)
        jobs += waiting(queue.first);
    return jobs;
}

int World::starts_of(const std::string& job_class) const {
    return static_cast<int>(std::ranges::count(started, job_class, &ModelJob::job_class));
}

std::map<std::string, int> World::set_aside(const std::string& queue,
                                            const std::vector<std::string>& patterns) {
    std::map<std::string, int> moved;
    auto& jobs = queues_[queue];
    const auto covers_first = [&](const std::string& pattern) {
        return matches(pattern, jobs.front().job_class);
    };
    for (; !jobs.empty() && std::ranges::any_of(patterns, covers_first); jobs.pop_front()) {
        held_[queue][jobs.front().job_class].push_back(jobs.front());
        ++moved[jobs.front().job_class];
    }
    return moved;
}

HeldReport World::held_report(const std::string& queue, const std::string& job_class) {
    const auto group = static_cast<std::int64_t>(std::hash<std::string>()(job_class) % 1'000'000'007);
    return {group, job_class, std::ssize(held_[queue][job_class])};
}

std::map<std::string, DepthReading> World::look_at_queues() {
    each_pool(host, [&](const App& app, const Pool& pool) {
        for (const auto& entry : pool.queues) {
            if (broker_up_ && depth_readable)
                set_aside(entry.first, classes_to_set_aside(app, pool));
        }
    });
    std::map<std::string, DepthReading> readings;
    for (const auto& [name, jobs] : queues_) {
        readings[name].waiting = std::ssize(jobs);
        for (const auto& [job_class, group] : held_[name]) {
            if (!group.empty())
                readings[name].held.push_back(held_report(name, job_class));
        }
    }
    return readings;
}

void World::ask(const ProcessPtr& p) {
    report(p, "ask", [this, p, timer = p->timer] {
        const auto answer = request_permit(host, p->ref, now);
        if (!answer)
            return false;
        p->last_order = std::max(p->last_order, now + uniform(latency / 10, latency));
        agenda_.emplace(p->last_order, [this, p, timer, permit = answer->permit,
                                        rules = p->ref.app->holds.rules] {
            if (p->timer != timer)
                return;
            std::erase_if(p->inbox, [](const auto& order) { return order.kind == Order::Kind::send_rules; });
            p->rules = rules;
            pop_with_permit(p, permit);
        });
        return true;
    });
}

void World::pop_with_permit(const ProcessPtr& p, const Permit& permit) {
    const bool holds_classes = hold_support == HoldSupport::classes && !p->rules.classes.empty();
    for (const auto& queue : p->terms.queues) {
        const auto skips = [&](const std::string& name) { return name == queue || name == "*"; };
        if (!broker_up_ || paused.contains(queue) || std::ranges::any_of(permit.skipped, skips))
            continue;
        bool has_set_aside = false;
        if (const auto job =
                holds_classes ? pop_past_held(p, queue, permit, has_set_aside) : pop_plainly(queue))
            return start_job(p, *job);
        if (has_set_aside)
            return ask(p);
    }
    report_idle(p);
}

/// Laravel's own pop finds each held job due.
std::optional<ModelJob> World::pop_plainly(const std::string& queue) {
    auto& jobs = queues_[queue];
    for (const auto& group : std::exchange(held_[queue], {}))
        std::ranges::copy(group.second, std::back_inserter(jobs));
    if (jobs.empty())
        return std::nullopt;
    auto job = jobs.front();
    jobs.pop_front();
    job.was_held = false;
    return job;
}

std::optional<ModelJob> World::pop_past_held(const ProcessPtr& p, const std::string& queue,
                                             const Permit& permit, bool& has_set_aside) {
    std::optional<ModelJob> job;
    if (permit.group && permit.queue == queue) {
        if (auto& group = held_[queue][permit.job_class]; !group.empty()) {
            job = group.front();
            job->was_held = true;
            group.pop_front();
        }
        report_held(p, queue, permit.job_class, 0);
        if (job)
            return job;
    }
    for (const auto& [job_class, count] : set_aside(queue, p->rules.classes)) {
        report_held(p, queue, job_class, count);
        has_set_aside = true;
    }
    if (auto& jobs = queues_[queue]; !jobs.empty()) {
        job = jobs.front();
        job->was_held = false;
        jobs.pop_front();
    }
    return job;
}

void World::report_held(const ProcessPtr& p, const std::string& queue, const std::string& job_class,
                        int new_jobs) {
    read_depth();
    report(p, "held", [p, queue, new_jobs, group = held_report(queue, job_class)] {
        held_jobs_reported(p->ref, queue, group, new_jobs);
        return true;
    });
}

} // namespace drover::test

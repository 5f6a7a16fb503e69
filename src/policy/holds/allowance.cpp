#include "policy/holds/allowance.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "policy/deploy/watch.hpp"
#include "policy/holds/breaker.hpp"
#include "policy/holds/limits.hpp"
#include "policy/holds/pauses.hpp"
#include "policy/scaling/lanes.hpp"

namespace drover::policy {
namespace {

/// For each pool. Past it, a queue with many groups forgets one that has to wait for each new one.
constexpr int held_group_limit = 2000;
constexpr std::size_t many_groups = 20;

/// A group that no worker has come for in this time, besides a boot, gives way to others for a while.
constexpr Seconds offer_length = 1;
constexpr Seconds rest_after_offer = 10;

/// A group that could be served, with what is left of each allowance that it falls under.
struct Applicant {
    HeldGroup* group;
    std::int64_t jobs;
    std::vector<std::int64_t*> allowances;
    QueueState* queue;
    double speed = unlimited; ///< The most jobs a second that its limits let start.
};

double speed_of(const Limit& limit) {
    return limit.is_rate() ? limit.most / limit.period : unlimited;
}

/// The jobs of a group that workers have a permit for, and have not yet reported as taken.
std::int64_t taken_from(const Pool& pool, const std::string& queue, std::int64_t group) {
    return std::ranges::count_if(pool.workers, [&](const auto& entry) {
        const auto& permit = entry.second.permit;
        return permit && permit->group == group && permit->queue == queue && !permit->is_used;
    });
}

/// Forgets the smallest of a few groups near `id` that cannot be served now. A later reading finds it again.
bool forget_waiting_group(Pool& pool, QueueState& queue, std::int64_t id) {
    auto smallest = queue.held.end();
    auto next = queue.held.lower_bound(id);
    for (std::size_t i = 0; i < many_groups; ++i, ++next) {
        if (next == queue.held.end())
            next = queue.held.begin();
        const bool waits = next->second.releasable == 0 && !next->second.has_just_changed;
        if (waits && (smallest == queue.held.end() || next->second.jobs < smallest->second.jobs))
            smallest = next;
    }
    if (smallest == queue.held.end())
        return false;
    queue.held.erase(smallest);
    --pool.held_groups;
    return true;
}

class Sharing {
public:
    Sharing(App& app, Seconds now) : app_(app), now_(now), unproven_(unproven_allowance(app, now)) {}

    void run() {
        count_use(app_, now_);
        each_limit(app_, [](const Pool*, Limit& limit) { limit.jobs = 0; });
        for (auto& [pool_name, pool] : app_.pools) {
            for (auto& [name, queue] : pool.queues)
                add_queue(pool, name, queue);
        }
        hand_out();
        for (auto& [name, pool] : app_.pools)
            finish(pool);
        each_limit(app_, [&](const Pool*, Limit& limit) {
            // While it has room to spare, its jobs wait for something else.
            const bool has_room = of_limits_.contains(&limit) && of_limits_.at(&limit) > 0;
            limit.held_jobs = has_room ? 0 : std::max<std::int64_t>(0, limit.jobs - room_in(app_, limit));
        });
    }

private:
    void add_queue(Pool& pool, const std::string& name, QueueState& queue) {
        const bool is_stopped = is_going_back(app_) || is_paused(app_.holds, {pool.config.name, name, ""});
        const bool is_served = !is_stopped && !pool.removed && !pool.is_paused() && !pool.holds_back(queue);
        queue.allowance = is_stopped ? 0 : unlimited;
        queue.refill = 0;

        std::int64_t jobs = 0;
        for (auto& [id, group] : queue.held) {
            group.releasable = 0;
            if (is_served && !is_paused(app_.holds, {pool.config.name, name, group.job_class}))
                jobs += add_group(pool, name, queue, id, group);
        }

        if (const auto limit = pool.queue_limits.find(name); limit != pool.queue_limits.end()) {
            queue.allowance = std::min(queue.allowance, room_in(app_, limit->second));
            // Without a depth, only a pop can tell whether a job waits.
            const std::int64_t waiting = pool.depth == Depth::unknown ? 1 : queue.waiting;
            limit->second.jobs = is_served ? waiting + jobs : 0;
            if (limit->second.jobs > queue.allowance)
                queue.refill = speed_of(limit->second);
        }
    }

    /// Returns how many of its jobs could be served.
    std::int64_t add_group(const Pool& pool, const std::string& name, QueueState& queue, std::int64_t id,
                           HeldGroup& group) {
        const std::int64_t jobs = group.jobs - taken_from(pool, name, id);
        if (jobs <= 0 || app_.holds.missing_classes.contains(group.job_class))
            return 0;

        if (group.offered_at && now_ - *group.offered_at > offer_length + pool.boot_time) {
            group.served_at = now_ + rest_after_offer;
            group.offered_at.reset();
        }
        const auto [of_breaker, is_new] = of_breakers_.try_emplace(group.job_class);
        if (is_new)
            of_breaker->second = breaker_allowance(app_, group.job_class, now_);
        Applicant applicant{&group, jobs, {&of_breaker->second}, &queue};
        if (of_breaker->second < jobs)
            applicant.speed = 0;
        if (is_unproven(app_, group.job_class))
            applicant.allowances.push_back(&unproven_);

        const std::int64_t past_breaker = std::min(jobs, of_breaker->second);
        for (Limit& limit : app_.holds.limits) {
            if (!matches(limit.subject, group.job_class))
                continue;
            limit.jobs += past_breaker;
            applicant.speed = std::min(applicant.speed, speed_of(limit));
            applicant.allowances.push_back(
                &of_limits_.try_emplace(&limit, room_in(app_, limit)).first->second);
        }
        applicants_.push_back(std::move(applicant));
        return past_breaker;
    }

    /// In rounds with a growing portion, so that groups under one limit get about the same.
    void hand_out() {
        std::ranges::stable_sort(applicants_, {},
                                 [](const Applicant& each) { return each.group->served_at; });
        bool any_has_got = true;
        for (std::int64_t portion = 1; any_has_got; portion = std::min(2 * portion, unlimited)) {
            any_has_got = false;
            for (const Applicant& applicant : applicants_) {
                std::int64_t given = std::min(portion, applicant.jobs - applicant.group->releasable);
                for (const std::int64_t* left : applicant.allowances)
                    given = std::min(given, *left);
                for (std::int64_t* left : applicant.allowances)
                    *left -= given;
                applicant.group->releasable += given;
                any_has_got = any_has_got || given > 0;
            }
        }
        for (const Applicant& applicant : applicants_) {
            if (applicant.jobs > applicant.group->releasable)
                applicant.queue->refill += applicant.speed;
        }
    }

    void finish(Pool& pool) const {
        for (auto& [name, queue] : pool.queues) {
            queue.releasable = 0;
            for (auto& [id, group] : queue.held) {
                queue.releasable += group.releasable;
                if (group.releasable > 0)
                    group.offered_at = group.offered_at.value_or(now_);
                else
                    group.offered_at.reset();
                group.has_had_to_wait =
                    group.has_had_to_wait || group.jobs > group.releasable + taken_from(pool, name, id);
            }
        }
        count_waiting(pool);
    }

    App& app_;
    Seconds now_;
    std::int64_t unproven_;
    std::map<std::string, std::int64_t> of_breakers_;
    std::map<const Limit*, std::int64_t> of_limits_;
    std::vector<Applicant> applicants_;
};

} // namespace

void share_allowances(App& app, Seconds now) {
    Sharing(app, now).run();
}

void apply_held_report(Pool& pool, QueueState& queue, const HeldReport& report) {
    if (!queue.held.contains(report.group)) {
        const bool is_full = pool.held_groups >= held_group_limit && queue.held.size() >= many_groups;
        if (is_full && !forget_waiting_group(pool, queue, report.group))
            return;
        ++pool.held_groups;
    }
    HeldGroup& group = queue.held[report.group];
    group.job_class = report.job_class;
    group.jobs = std::min(unlimited, report.jobs + (report.is_total ? 0 : group.jobs));
    if (group.jobs <= 0) {
        queue.held.erase(report.group);
        --pool.held_groups;
    }
}

void apply_held_reports(Pool& pool, QueueState& queue, const std::vector<HeldReport>& reports,
                        bool complete) {
    std::set<std::int64_t> reported;
    for (const HeldReport& report : reports) {
        apply_held_report(pool, queue, report);
        reported.insert(report.group);
    }
    // A worker's report may be newer than the reading.
    const auto is_gone = [&](const auto& entry) {
        return complete && !reported.contains(entry.first) && !entry.second.has_just_changed;
    };
    pool.held_groups -= static_cast<int>(std::erase_if(queue.held, is_gone));
}

std::int64_t jobs_set_aside(const App& app, const HoldTarget& target) {
    std::map<std::pair<std::string, std::string>, std::int64_t> by_queue;
    for (const auto& [pool_name, pool] : app.pools) {
        for (const auto& [name, queue] : pool.queues) {
            std::int64_t jobs = 0;
            for (const auto& [id, group] : queue.held)
                jobs += covers(target, {pool_name, name, group.job_class}) ? group.jobs : 0;
            if (jobs > 0)
                by_queue[{pool.queue_place(), name}] = jobs;
        }
    }
    std::int64_t sum = 0;
    for (const auto& entry : by_queue)
        sum += entry.second;
    return sum;
}

} // namespace drover::policy

#pragma once
// What is known of the jobs that Drover holds back. A whole queue is held by not popping it. A class is held
// by setting its jobs aside in the broker, from where a worker takes one only with the master's permit.

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "policy/fleet/lease.hpp"

namespace drover::policy {

/// An allowance that nothing limits.
constexpr std::int64_t unlimited = 1'000'000'000;

/// What a pool's driver can hold. A worker of a version without holds does not tell.
enum class HoldSupport { unknown, queues, classes };

/// What a worker or a reading of depth says of one group.
struct HeldReport {
    std::int64_t group = 0;
    std::string job_class;
    std::int64_t jobs = 0;
    bool is_total = true; ///< Else `jobs` is a change.
};

/// The jobs of one class that have been set aside in one queue, in their order.
struct HeldGroup {
    std::string job_class; ///< Of the first job. Names that differ only in numbers share a group.
    std::int64_t jobs = 0;
    std::int64_t releasable = 0; ///< Those that may start now.
    /// Once it has, it may be a long backlog, so its jobs take turns with the queue's other jobs.
    bool has_had_to_wait = false;
    /// Of the groups under one limit, the one that was served longest ago goes first.
    Seconds served_at = long_ago;
    std::optional<Seconds> offered_at; ///< Since when it could have been served.
    bool has_just_changed = false;     ///< A worker has told of it since depth was last asked for.
};

/// The master's answer to a worker that is about to pop. It counts against each limit until the pop is over.
struct Permit {
    std::vector<std::string> skipped;  ///< Queues that must not be popped.
    std::vector<std::string> rated;    ///< Queues with a rate that may be.
    std::optional<std::int64_t> group; ///< A group whose first job it may take. The next two describe it.
    std::string queue;
    std::string job_class;
    bool prefers_untried =
        false;                ///< It takes the group's first job that has had no attempt, if there is one.
    bool expects_job = false; ///< Else an empty pop is no surprise.
    bool is_used = false;     ///< The group's count no longer has its job.
};

/// What a pause is for. An empty part means any, and the last two may hold `*`.
struct HoldTarget {
    std::string pool;
    std::string queue;
    std::string job_class;

    [[nodiscard]] bool is_whole_pools() const { return queue.empty() && job_class.empty(); }

    bool operator==(const HoldTarget&) const = default;
};

/// A pause of a queue or a class, or one with an end. Its times are in Unix seconds.
struct Pause {
    HoldTarget target;
    Seconds since = 0;
    Seconds until = 0; ///< 0: until `resume`.

    bool operator==(const Pause&) const = default;
};

/// One `rate` or one `max_running`.
struct Limit {
    std::string subject; ///< A class, a pattern of classes, or a queue.
    int most = 0;
    Seconds period = 0;         ///< 0 for max_running.
    std::deque<Seconds> starts; ///< Within the last period, in order.
    Lease lease;                ///< In a fleet: this host's part of `most`.

    // As the last sharing-out found them.
    std::optional<Seconds> counted_at;
    std::int64_t in_use = 0;
    std::int64_t jobs = 0;      ///< Those that would start but for a limit.
    std::int64_t held_jobs = 0; ///< Those of them that this one has no room for.

    std::optional<Seconds> holding_since;
    Seconds last_held = long_ago;

    [[nodiscard]] bool is_rate() const { return period > 0; }
};

enum class BreakerState { closed, open, recovering };

/// Kept for a class only while its latest attempt has failed, or it is not closed.
struct Breaker {
    BreakerState state = BreakerState::closed;
    std::set<std::string> failed_jobs; ///< The ids of those that have failed since the last success.
    std::string error;
    Seconds opened_at = 0;
    Seconds changed_at = 0; ///< By a failure, or by the start of a step.
    Seconds wait = 0;
    Seconds retry_at = 0;

    // While it recovers: how many jobs this step lets start, and what has become of them.
    int step = 0;
    int started = 0;
    int passed = 0;
};

/// What every worker of an app has to know.
struct HoldRules {
    std::vector<std::string> classes; ///< Jobs that match are set aside, and start only with a permit.
    bool holds_queues = false;
    bool asks_after_failure = false; ///< So that a failing worker cannot outrun the master.

    [[nodiscard]] bool asks_before_each_pop() const { return !classes.empty() || holds_queues; }

    bool operator==(const HoldRules&) const = default;
};

/// Those of one app.
struct Holds {
    std::vector<Pause> pauses;
    std::vector<Pause> fleet_pauses;
    std::vector<Limit> limits;               ///< Of classes.
    std::map<std::string, Breaker> breakers; ///< By class.
    /// By id: jobs that have released themselves and not failed, with when each last did.
    std::map<std::string, Seconds> postponed_jobs;
    /// Classes that the rolled-back release lacks, with when each was first met.
    std::map<std::string, Seconds> missing_classes;

    HoldRules rules;
    int revision = 0; ///< Counts changes of the rules.
    /// Those of the rules' classes that have to wait now, so that no worker need start to set them aside.
    std::vector<std::string> blocked_classes;
    std::optional<Seconds> next_change; ///< When time alone lets a held job start.
};

} // namespace drover::policy

#pragma once

// What has happened in the last 24 hours, in bounded memory. Plain data: time is an argument.

#include <deque>
#include <functional>
#include <map>

#include "base/event.hpp"
#include "policy/alerts.hpp"
#include "telemetry/statistics/histogram.hpp"

namespace drover::telemetry {

/// One attempt at a job, once it is over.
struct JobRun {
    std::string app;
    std::string pool;
    std::string queue;
    std::string name;
    std::string id;
    int attempt = 0;
    int pid = 0;
    JobOutcome outcome = JobOutcome::done;
    Seconds ended = 0;
    Seconds run = 0;
    Seconds wait = -1; ///< Below 0: not known.
    bool wait_estimated = false;
    std::string tags; ///< One on each line.
    std::string error;
};

/// What the history keeps of an attempt.
struct EndedAttempt {
    const JobRun& job;
    const std::string& release;
    Bytes memory = 0; ///< Its worker's, at its end.
};
using OnAttemptEnded = std::function<void(const EndedAttempt&)>;

constexpr Seconds day = 86'400;

struct Window {
    const char* name;
    Seconds step;
    std::int64_t slots;

    [[nodiscard]] std::int64_t slot_at(Seconds now) const { return static_cast<std::int64_t>(now / step); }
};
constexpr std::array<Window, 3> windows{{{"5m", 5, 60}, {"1h", 60, 60}, {"24h", 1800, 48}}};

/// The highest that each has been within one slot of time.
struct Levels {
    std::int64_t waiting = 0;
    std::int64_t running = 0;
    std::int64_t workers = 0;
    bool is_partial = false; ///< For some of the time, the depth of a queue was not known.
    bool is_capped = false;  ///< More jobs waited than were counted.

    void raise_to(const Levels& other);
};

struct Slot {
    std::int64_t number = 0;
    OutcomeCounts outcomes;
    Histogram run;
    Histogram wait;
    bool wait_estimated = false;
    Levels levels;
    Seconds first_sample = 0; ///< In Unix seconds. 0: there was none.
};

struct Series {
    std::array<std::vector<Slot>, windows.size()> slots; ///< Only those in which something happened.
    Seconds last_used = 0;
};

struct Totals {
    OutcomeCounts outcomes;
    CumulativeHistogram run;
    CumulativeHistogram wait;
    Seconds last_used = 0;
};

struct Statistics {
    /// App, pool, and a queue or a job class. A class has no pool, and an empty name stands for all.
    using Key = std::array<std::string, 3>;
    using SeriesMap = std::map<Key, Series>;

    /// For queues, and again for classes. Further names are counted as `other`, but only once their app has
    /// its own share, so that one app cannot take all from another.
    static constexpr std::size_t name_limit = 600;
    static constexpr std::size_t names_for_each_app = 200;
    /// The same for the metrics, where each queue costs some 35 series.
    static constexpr std::size_t label_limit = 200;
    static constexpr const char* other = "(other)";
    static constexpr std::size_t recent_limit = 1000;
    static constexpr std::size_t timeline_limit = 1000;

    /// The levels of each app, each pool, and each queue that several pools serve. An app has a slot for just
    /// the times at which a master was watching it.
    SeriesMap sums;
    SeriesMap queues;
    SeriesMap classes;
    std::map<Key, Totals> totals; ///< By app and queue.
    std::deque<JobRun> recent;
    std::deque<Event> timeline;
    std::int64_t timeline_changes = 0;

    void count(JobRun job);
    void sample(const Key& key, const Levels& levels, Seconds now, Seconds unix_time);
    /// Gives a queue its counters before its first job, so that a rate sees that one too.
    void expect(const std::string& app, const std::string& queue, Seconds now);
    void add_to_timeline(Event event);
    void forget_old(Seconds now);

    /// These two add what an earlier master has stored. `series` is one of the three maps.
    void restore(SeriesMap& series, const Key& key, std::size_t window, const Slot& slot);
    void restore(Event event);

    [[nodiscard]] OutcomeCounts outcomes_of(const std::string& app, std::size_t window, Seconds now) const;
    [[nodiscard]] OutcomeCounts recent_outcomes(const std::string& app, policy::Period period,
                                                Seconds now) const;
};

} // namespace drover::telemetry

#pragma once
// An app's holds, as an operator is shown them.

#include "policy/state.hpp"

namespace drover::policy {

enum class HoldReason { pause, breaker, rate, max_running, rollback, watch };

/// As status and the metrics have it.
const char* name_of(HoldReason reason);

struct Hold {
    HoldReason reason = HoldReason::pause;
    HoldTarget target;
    std::int64_t jobs = 0; ///< A job that two holds cover counts in both.
    std::string detail;
    Seconds age = 0;
    std::optional<Seconds> time_left; ///< Until it ends, or next lets a job start.
    bool by_fleet = false;
    bool is_counted = true; ///< Else a queue that it covers has no reading, and `jobs` means nothing.
};

/// A limit is listed only while jobs wait for it.
std::vector<Hold> list_holds(const App& app, Seconds now, Seconds unix_time);

/// Those that have run, run or are held.
std::set<std::string> known_classes(const App& app);

} // namespace drover::policy

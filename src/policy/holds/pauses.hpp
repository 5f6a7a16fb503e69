#pragma once
// Pauses of a queue or a class, and pauses that end by themselves.

#include "policy/ref.hpp"

namespace drover::policy {

constexpr std::size_t pause_limit = 200;

/// By app. An entry stays when a reload removes its app, and applies again if that comes back.
using PausesByApp = std::map<std::string, std::vector<Pause>>;

/// "class App\Jobs\Charge on queue high"; empty for whole pools.
std::string describe(const HoldTarget& target);

/// "queue high is paused for 10m"
std::string describe(const Pause& pause, Seconds unix_time);

/// For the answer to `resume`: a further line for each pause of a class or a queue.
std::string describe_remaining(const std::vector<Pause>& pauses, const char* ending, Seconds unix_time);

/// Whether all that `narrow` names is within `wide`.
bool covers(const HoldTarget& wide, const HoldTarget& narrow);

/// Whether a `resume` of `target` ends this pause. It ends only pauses of its own kind, so that a deploy
/// script's plain `resume` does not end the pause of a class.
bool is_ended_by(const HoldTarget& target, const Pause& pause);

/// With an empty class, whether the whole queue is paused.
bool is_paused(const Holds& holds, const HoldTarget& job);

/// Whether any of them is for the whole of this pool.
bool pauses_pool(const std::vector<Pause>& pauses, const std::string& pool);

/// Takes the place of a pause of the same target, unless that has no end.
void add_pause(std::vector<Pause>& pauses, Pause pause);

/// Returns how many have ended.
int end_pauses(std::vector<Pause>& pauses, const App& app, const HoldTarget& target);

/// Drops those whose time is up, and returns whether there were any.
bool expire_pauses(Ref<Host> host, PausesByApp& pauses, Seconds unix_time);

std::optional<Seconds> time_to_next_end(const PausesByApp& pauses, Seconds unix_time);

/// Whether no worker can start a job that a pause covers.
bool have_pauses_taken_effect(const App& app);

} // namespace drover::policy

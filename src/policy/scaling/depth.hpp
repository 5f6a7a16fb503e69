#pragma once

// What is known of the jobs that wait: from the broker, and from Laravel's maintenance mode and
// `queue:pause`.

#include <set>

#include "policy/ref.hpp"

namespace drover::policy {

/// What one look at a queue shows.
struct DepthReading {
    std::int64_t waiting = 0;
    Seconds oldest = 0;       ///< In Unix seconds: since when the oldest has waited, if that is known.
    bool capped = false;      ///< Counting stopped there.
    bool later = false;       ///< Jobs are delayed or reserved.
    std::int64_t delayed = 0; ///< Below 0: not known.
    std::vector<HeldReport> held;
    bool lists_all_held = true; ///< A group that is not in `held` is then gone.
    bool is_setting_aside =
        false; ///< More jobs wait to be set aside, so the next reading should follow at once.

    [[nodiscard]] bool has_jobs() const { return waiting > 0 || !held.empty(); }
};

enum class DepthChange { none, rose, fell };

/// A reading has been requested. The next `depth_read` then leaves out the jobs that started meanwhile, which
/// would count as both waiting and running.
void depth_asked(Ref<Pool> ref, const std::string& queue);
DepthChange depth_read(Ref<Pool> ref, const std::string& queue, const DepthReading& reading, Seconds now);
/// The broker does not tell the depth, so workers have to look for themselves.
void depth_lost(Ref<Pool> ref);
/// The pool's connection has changed, and its next worker has to tell where that leads.
void connection_changed(Ref<Pool> ref);
/// Boots that failed for want of the broker need not wait out their back-off.
void broker_recovered(Ref<Pool> ref);

/// These two take what a worker has found, and return whether that is news.
bool maintenance_seen(Ref<Pool> ref, bool is_down);
bool pauses_seen(Ref<Pool> ref, const std::set<std::string>& paused);

/// `queue:pause` is kept in the app's cache, so one worker looks it up for its whole pool. Gives the queues
/// to look up now, or none. `suspected` is for a pop that found nothing where jobs wait.
std::vector<std::string> queues_to_check_for_pause(Ref<Pool> ref, bool suspected, Seconds now);

} // namespace drover::policy

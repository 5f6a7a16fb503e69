#pragma once

// The one function that looks at the whole host and says what to do next.

#include "policy/scaling/pool_size.hpp"

namespace drover::policy {

/// Decides everything that should happen now. Call it after reports, and as time passes.
std::vector<Order> plan(Ref<Host> host, const Capacity& capacity, Seconds now);

/// The longest that the next plan may wait, if no news comes.
Seconds time_to_next_plan(const Host& host, bool has_alerts, Seconds now);

/// Whether a plan that was `due` comes so late that the master must have been frozen. Workers are then not
/// blamed for the time in between.
bool notice_stall(Ref<Host> host, Seconds due, Seconds now);

/// No job starts from here on. With `kill_jobs`, running ones are killed. Returns whether that is news.
bool request_stop(Ref<Host> host, bool kill_jobs);

} // namespace drover::policy

#pragma once

// What the master tells the bridge. Each function gives the bytes to send.

#include "policy/state.hpp"

namespace drover::bridge {

/// The first line on every channel.
std::string attached_order();

// To a worker.

/// `max_jobs` is this worker's own, and `directory` the app's, with its symlinks.
std::string admit_order(const std::string& queues, int max_jobs, const config::Pool& pool,
                        const std::string& directory, bool is_rolled_back);
std::string holds_order(const policy::HoldRules& rules);
std::string permit_order(const policy::Permit& permit);
std::string recall_order();
std::string wake_order();
std::string leave_order(policy::Reason reason);
/// Asks which of these queues are paused. A list that is too long for one line is cut.
std::string check_pauses_order(const std::vector<std::string>& queues);

// To a template.

std::string fork_order(const std::string& token, const std::vector<std::string>& arguments);

// To a probe.

std::string scripts_request();
/// Asks whether a light probe can take its place.
std::string light_settings_request();
/// A light probe's first request, with what the probe before it has told.
std::string connect_request(const std::string& connection);
/// Jobs of the `blocked` classes are set aside first.
std::string read_request(const std::vector<std::string>& queues, const std::vector<std::string>& blocked);
std::string find_request(const std::vector<std::string>& patterns);
std::string renew_request(const std::string& queue, const std::string& ticket, Seconds retry_after);
std::string hand_back_request(const std::string& queue, const std::string& ticket, Seconds delay,
                              const std::string& crash);

/// What a hand-back writes into the payload as `drover:cause`, for a death that counts as a crash.
std::string crash_cause(policy::Reason reason, const std::string& cause);

} // namespace drover::bridge

#pragma once

// When a command's effect has become real. Each returns nothing until it can answer.

#include <optional>

#include "control/protocol.hpp"
#include "policy/state.hpp"

namespace drover::master {

using Outcome = std::optional<control::Reply>;

/// Each app has the generation that it needs, and no older worker can start a job; or, with `drained`, is
/// left.
Outcome deploy_outcome(const policy::Host& host, const std::map<std::string, int>& deploys, bool drained);

/// These pools, as APP/POOL, have their minimum of workers, and none with outdated options can start a job.
Outcome change_outcome(const policy::Host& host, const std::vector<std::string>& pools);

/// No worker of these pools can start a job, unless the pool has been resumed.
bool is_paused(const policy::Host& host, const std::vector<std::string>& pools);

} // namespace drover::master

#pragma once

// What the hosts' summaries come to.

#include "control/protocol.hpp"
#include "fleet/store.hpp"

namespace drover::master {

/// What `drover status --fleet --json` prints.
std::string fleet_status(const std::string& app, const std::vector<queues::Peer>& peers,
                         const std::string& own_id);

/// A line for each host, once each has followed the order or is silent. `verb` is restart, pause or resume.
std::optional<control::Reply> fleet_outcome(const std::string& verb, std::int64_t order,
                                            const std::vector<queues::Peer>& peers);

} // namespace drover::master

#pragma once

// What the hosts' summaries come to, for a command that goes to the whole fleet.

#include "control/protocol.hpp"
#include "fleet/store.hpp"

namespace drover::fleet {

/// `hold` is a pause with --queue, --class or --for, and `end_hold` a resume with --queue or --class.
enum class Action { status, restart, pause, resume, hold, end_hold };

struct FleetHost {
    std::string id;
    std::string name;
    bool is_silent = false;
};
/// Leaves out a dead master whose host has a new one.
std::vector<FleetHost> fleet_hosts(const std::vector<Peer>& peers);

/// What `drover status --fleet --json` prints.
std::string status_report(const std::string& app, const std::vector<Peer>& peers, const std::string& own_id);

/// A line for each host, once each has followed the order of this time or is silent.
std::optional<control::Reply> order_report(Action action, std::int64_t order, const std::vector<Peer>& peers);

} // namespace drover::fleet

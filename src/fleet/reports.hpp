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

/// The hosts that have stopped beating without leaving. Redis forgets one after a minute, which is too soon
/// for whoever comes to look.
class SilentHosts {
public:
    struct Host {
        std::string name;
        Seconds silent_for = 0;
    };

    /// Returns whether the hosts should be read, and given to take_peers().
    bool take_beat(const Beat& beat, Seconds now);
    /// Returns the names of the hosts that have newly fallen silent.
    std::vector<std::string> take_peers(const std::vector<Peer>& peers, Seconds now);
    void contact_lost() { in_contact_since_.reset(); }

    /// Whether it has been in contact for long enough to know of every one.
    [[nodiscard]] bool can_tell(Seconds now) const;
    /// None while this host is out of contact, since it cannot tell then.
    [[nodiscard]] std::vector<Host> list(Seconds now) const;
    /// Adds those that Redis has forgotten.
    [[nodiscard]] std::vector<Peer> added_to(std::vector<Peer> peers, Seconds now) const;

private:
    struct Remembered {
        std::string name;
        std::string summary;
        Seconds last_contact = 0;
    };

    std::map<std::string, Remembered> hosts_; ///< By id.
    std::optional<Seconds> in_contact_since_;
    std::pair<int, int> counts_; ///< Of live and silent hosts, when they were last read.
    Seconds read_at_ = long_ago;
};

/// What `drover status --fleet --json` prints.
std::string status_report(const std::string& app, const std::vector<Peer>& peers, const std::string& own_id);

/// A line for each host, once each has followed the order of this time or is silent.
std::optional<control::Reply> order_report(Action action, std::int64_t order, const std::vector<Peer>& peers);

} // namespace drover::fleet

#include "fleet/reports.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "fleet/summary.hpp"

namespace drover::fleet {
namespace {

constexpr Seconds silent_host_memory = 900;
constexpr std::size_t silent_host_limit = 200;
/// One host may leave in the very second in which another returns, and then no count changes.
constexpr Seconds between_looks_at_silent_hosts = 30;

struct HostReport {
    std::string id;
    Seconds silent_for = 0;
    Summary summary;

    [[nodiscard]] bool is_silent() const { return silent_for > policy::lease_life; }
};

/// A master that has died and come back is in Redis twice for a while.
bool has_successor(const HostReport& host, const std::vector<HostReport>& all) {
    return host.is_silent() && std::ranges::any_of(all, [&](const HostReport& other) {
               return other.summary.name == host.summary.name && !other.is_silent() &&
                      static_cast<Seconds>(other.summary.uptime) <= host.silent_for;
           });
}

/// By name.
std::vector<HostReport> hosts_of(const std::vector<Peer>& peers) {
    std::vector<HostReport> all;
    all.reserve(peers.size());
    for (const auto& peer : peers)
        all.push_back({peer.id, peer.silent_for, parse_summary(peer.summary)});
    auto hosts = all;
    std::erase_if(hosts, [&](const HostReport& host) { return has_successor(host, all); });
    std::ranges::sort(hosts, {}, [](const HostReport& host) { return std::tie(host.summary.name, host.id); });
    return hosts;
}

/// Nothing if this host is still to follow the order.
std::optional<policy::Result> result_on(const HostReport& host, Action action, std::int64_t order) {
    const Summary& summary = host.summary;
    if (action == Action::restart && summary.restart_followed >= order)
        return summary.restart_result;
    if (action == Action::pause && summary.pause_followed >= order)
        return policy::Result{true, "paused"};
    if (action == Action::resume && summary.pause_followed >= order)
        return policy::Result{true, summary.has_own_pause ? "resumed, but this host is also paused by itself"
                                                          : "resumed"};
    if (action == Action::hold || action == Action::end_hold) {
        if (!summary.hold_followed)
            return policy::Result{
                false, fmt::format("Drover {} cannot carry out this command; upgrade it", summary.version)};
        if (*summary.hold_followed >= order)
            return policy::Result{true, action == Action::hold ? "paused" : "resumed"};
    }
    if (host.is_silent())
        return policy::Result{false,
                              fmt::format("no contact for {}; it will carry out the command when it is back",
                                          format_duration(host.silent_for))};
    return std::nullopt;
}

} // namespace

std::vector<FleetHost> fleet_hosts(const std::vector<Peer>& peers) {
    std::vector<FleetHost> hosts;
    for (const HostReport& host : hosts_of(peers))
        hosts.push_back({host.id, host.summary.name, host.is_silent()});
    return hosts;
}

bool SilentHosts::can_tell(Seconds now) const {
    // After an outage of Redis, the others need a moment to beat again.
    return in_contact_since_ && now - *in_contact_since_ >= policy::lease_life;
}

bool SilentHosts::take_beat(const Beat& beat, Seconds now) {
    in_contact_since_ = in_contact_since_.value_or(now);
    const std::pair counts{beat.hosts, beat.silent_hosts};
    if (!can_tell(now) || (beat.silent_hosts == 0 && hosts_.empty())) {
        read_at_ = long_ago;
        return false;
    }
    if (counts == counts_ && now - read_at_ < between_looks_at_silent_hosts)
        return false;
    counts_ = counts;
    read_at_ = now;
    return true;
}

std::vector<std::string> SilentHosts::take_peers(const std::vector<Peer>& peers, Seconds now) {
    const auto all = added_to(peers, now);
    const auto before = std::exchange(hosts_, {});
    std::vector<std::string> names;
    for (const HostReport& host : hosts_of(all)) {
        if (!host.is_silent() || hosts_.size() >= silent_host_limit)
            continue;
        const auto peer = std::ranges::find(all, host.id, &Peer::id);
        hosts_[host.id] = {host.summary.name, peer->summary, now - host.silent_for};
        if (!before.contains(host.id))
            names.push_back(host.summary.name);
    }
    return names;
}

std::vector<SilentHosts::Host> SilentHosts::list(Seconds now) const {
    std::vector<Host> hosts;
    for (const auto& [id, host] : hosts_) {
        if (in_contact_since_ && now - host.last_contact < silent_host_memory)
            hosts.push_back({host.name, now - host.last_contact});
    }
    std::ranges::sort(hosts, {}, &Host::name);
    return hosts;
}

std::vector<Peer> SilentHosts::added_to(std::vector<Peer> peers, Seconds now) const {
    for (const auto& [id, host] : hosts_) {
        if (now - host.last_contact < silent_host_memory && std::ranges::count(peers, id, &Peer::id) == 0)
            peers.push_back({id, now - host.last_contact, host.summary});
    }
    return peers;
}

std::string status_report(const std::string& app, const std::vector<Peer>& peers, const std::string& own_id) {
    Json hosts = Json::array();
    for (const HostReport& host : hosts_of(peers)) {
        const Summary& summary = host.summary;
        const auto unless_silent = [&](std::int64_t count) {
            return host.is_silent() ? Json() : Json(count);
        };
        hosts.push_back({{"name", summary.name},
                         {"this_host", host.id == own_id},
                         {"version", summary.version},
                         {"state", host.is_silent() ? "silent" : summary.state},
                         {"release", summary.release},
                         {"generation", summary.generation},
                         {"workers", unless_silent(summary.workers)},
                         {"busy", unless_silent(summary.busy)},
                         {"last_contact_seconds", host.silent_for}});
    }
    return to_ascii({{"app", app}, {"hosts", hosts}});
}

std::optional<control::Reply> order_report(Action action, std::int64_t order,
                                           const std::vector<Peer>& peers) {
    bool succeeded = true;
    std::vector<std::string> lines;
    for (const HostReport& host : hosts_of(peers)) {
        auto result = result_on(host, action, order);
        if (!result)
            return std::nullopt;
        succeeded = succeeded && result->succeeded;
        std::ranges::replace(result->text, '\n', ' ');
        lines.push_back(printable(host.summary.name + ": " + result->text));
    }
    return control::reply_for({succeeded, join(lines, "\n")});
}

} // namespace drover::fleet

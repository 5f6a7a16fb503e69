#include "fleet/reports.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"

namespace drover::master {
namespace {

constexpr Seconds silence = queues::FleetStore::lease_life;

/// Each field has its type, whatever version or stranger wrote the summary.
std::vector<Json> hosts_of(const std::vector<queues::Peer>& peers) {
    std::vector<Json> hosts;
    for (const auto& peer : peers) {
        Json given;
        try {
            given = parse_flat_object(peer.summary);
        } catch (const Json::exception&) {
            given = nullptr;
        }
        Json& host = hosts.emplace_back(Json{{"id", peer.id}, {"last_contact_seconds", peer.silent_for}});
        for (const char* key : {"name", "version", "state", "release", "restart_text"})
            host[key] = given.contains(key) && given[key].is_string() ? given[key] : "?";
        for (const char* key :
             {"uptime", "own_pause", "generation", "workers", "busy", "pause", "restart", "restart_status"})
            host[key] = given.contains(key) && given[key].is_number_unsigned() ? given[key] : Json(0);
        if (peer.silent_for > silence)
            host["state"] = "silent";
    }
    // One that has died and come back is there twice for a while.
    const auto all = hosts;
    std::erase_if(hosts, [&](const Json& host) {
        return host["state"] == "silent" && std::ranges::any_of(all, [&](const Json& other) {
                   return other["name"] == host["name"] && other["state"] != "silent" &&
                          other["uptime"] <= host["last_contact_seconds"];
               });
    });
    std::ranges::sort(hosts, [](const Json& a, const Json& b) {
        return std::tie(a["name"], a["id"]) < std::tie(b["name"], b["id"]);
    });
    return hosts;
}

} // namespace

std::string fleet_status(const std::string& app, const std::vector<queues::Peer>& peers,
                         const std::string& own_id) {
    auto hosts = hosts_of(peers);
    for (Json& host : hosts) {
        host["this_host"] = host["id"] == own_id;
        for (const char* key :
             {"id", "uptime", "own_pause", "pause", "restart", "restart_status", "restart_text"})
            host.erase(key);
    }
    return Json{{"app", app}, {"hosts", hosts}}.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::optional<control::Reply> fleet_outcome(const std::string& verb, std::int64_t order,
                                            const std::vector<queues::Peer>& peers) {
    const bool is_restart = verb == "restart";
    control::Reply reply;
    std::vector<std::string> lines;
    for (const Json& host : hosts_of(peers)) {
        std::string text =
            is_restart
                ? host["restart_text"].get<std::string>()
                : verb + (verb == "resume" && host["own_pause"] != 0 ? "d, but its own pause stays" : "d");
        std::ranges::replace(text, '\n', ' ');
        if (host[is_restart ? "restart" : "pause"] >= order) {
            reply.status |= is_restart && host["restart_status"] != 0 ? control::failed : control::done;
        } else if (host["state"] == "silent") {
            reply.status = control::failed;
            text = fmt::format("no contact for {}; it follows once it is back",
                               format_duration(host["last_contact_seconds"]));
        } else {
            return std::nullopt;
        }
        lines.push_back(printable(host["name"].get<std::string>() + ": " + text));
    }
    reply.text = join(lines, "\n");
    return reply;
}

} // namespace drover::master

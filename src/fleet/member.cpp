#include "fleet/member.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/json.hpp"
#include "os/files.hpp"
#include "os/paths/state_files.hpp"
#include "policy/deploy/progress.hpp"
#include "policy/deploy/rollout.hpp"

namespace drover::master {
namespace {

constexpr Seconds between_beats = 1;
/// For a lease that is newly wanted, and for more of the demand. By the second, other hosts have taken their
/// share.
constexpr Seconds lease_gap = 0.02;
constexpr Seconds demand_gap = 0.25;
/// Well short of the life that Redis gives a lease.
constexpr Seconds trust = queues::FleetStore::lease_life / 2;

} // namespace

FleetMember::FleetMember(Context& context, const Brokers& brokers, policy::App& app, FleetFacts given)
    : facts(std::move(given)), context_(context), brokers_(brokers), app_(app) {
    if (facts.joined_at > 0)
        return;
    facts.joined_at = os::now();
    try {
        if (const auto text = read_state_file(pauses_file()); !text.empty())
            Json::parse(text).at("pauses").get_to(facts.pauses);
    } catch (const std::system_error& error) {
        context_.note(Level::warning, {&app_},
                      std::string("only Redis can tell the fleet's pauses: cannot ") + error.what());
    } catch (const Json::exception&) {
        context_.note(Level::warning, {&app_},
                      pauses_file() + " is damaged, so only Redis can tell the fleet's pauses");
    }
}

std::string FleetMember::pauses_file() const {
    return context_.settings.state_file("fleet-" + app_.config.name, ".json");
}

std::string FleetMember::host_name() const {
    return app_.config.fleet.host.empty() ? os::host_name() : app_.config.fleet.host;
}

std::int64_t FleetMember::last_pause() const {
    std::int64_t last = 0;
    for (const auto& entry : facts.pauses)
        last = std::max(last, entry.second / 2);
    return last;
}

/// Calls `visit(bid, lease)` for all that this host could share.
template <class Visit>
void FleetMember::each_lease(Visit visit) {
    const auto visit_cap = [&](std::string name, int cap, policy::Lease& lease) {
        if (cap > 0)
            visit(queues::Bid{std::move(name), cap, std::max(lease.held, lease.granted), lease.wanted},
                  lease);
    };
    for (auto& [name, pool] : app_.pools) {
        visit_cap("pool:" + name, pool.config.fleet_max_workers, pool.fleet.slots);
        for (auto& lane : pool.lanes) {
            if (lane.config.fleet_max_workers > 0)
                visit_cap(fmt::format("queue:{}/{}", name, lane.config.name), lane.config.fleet_max_workers,
                          lane.lease);
        }
        // An even share is taken unasked. What other hosts leave is then taken a share at a time.
        auto& demand = pool.fleet.demand;
        const auto waiting = pool.waiting();
        const int hosts = pool.fleet.hosts;
        const auto up_to = [&](std::int64_t jobs) {
            return hosts == 1 ? 0 : static_cast<int>(std::min<std::int64_t>(demand.wanted, jobs));
        };
        // While the backlog falls, its reading lags behind the other hosts' claims, and would show jobs as
        // unclaimed.
        const auto last = last_bids_.find("demand:" + name);
        const auto step =
            last != last_bids_.end() && waiting < last->second.limit ? 0 : (waiting + hosts - 1) / hosts;
        visit(queues::Bid{"demand:" + name, waiting,
                          up_to(std::max<std::int64_t>(waiting / hosts, demand.held)),
                          up_to(demand.granted + step), false},
              demand);
    }
}

void FleetMember::find_redis(Seconds now) {
    std::vector<std::pair<queues::RedisAddress, std::string>> found;
    bool knows_a_broker = false;
    if (!app_.config.fleet.redis.host.empty())
        found.emplace_back(app_.config.fleet.redis, "");
    for (const auto& [name, known] : brokers_.known()) {
        const auto& prefix = known.broker.key_prefix;
        knows_a_broker = knows_a_broker || name.first == app_.config.name;
        if (name.first == app_.config.name && known.broker.is_native() &&
            app_.config.fleet.redis.host.empty())
            found.emplace_back(known.broker.redis, prefix.substr(0, prefix.rfind("queues:")));
    }
    // Hosts could each pick another, and form two fleets.
    if (std::ranges::adjacent_find(found, std::not_equal_to()) != found.end()) {
        facts.address = {};
        if (connection_ || problem_.empty())
            lost("its pools use different Redis servers, databases or prefixes; name one as `fleet.redis`");
        return connection_.reset();
    }
    if (!found.empty() && found[0] != std::pair(facts.address, facts.prefix)) {
        std::tie(facts.address, facts.prefix) = found[0];
        facts.heard_at = long_ago;
        connection_.reset();
    }
    if (!connection_ && !facts.address.host.empty()) {
        in_flight_ = false;
        ++losses_;
        connection_.emplace(context_.loop, facts.address, app_.current.launch.user,
                            queues::RedisConnection::Handlers{
                                [this] { beat_now(); },
                                [this](const auto& why) {
                                    lost(fmt::format("Redis at {}: {}", facts.address.label(), why));
                                }});
        store_.emplace(*connection_, facts.prefix, app_.config.name);
    }
    if (connection_)
        return;
    // Only a booted worker can tell where the app's Redis is, and a paused pool boots one only for a deploy.
    if (!knows_a_broker && !app_.pools.empty() && !app_.removed && !context_.host.stopping &&
        std::ranges::all_of(
            app_.pools,
            [](const auto& entry) { return entry.second.paused || entry.second.config.max_workers == 0; }) &&
        !std::exchange(has_booted_for_redis_, true))
        policy::request_deploy(app_, app_.current.launch.directory, "to join the fleet");
    first_broker_at_ = knows_a_broker && first_broker_at_ == 0 ? now : first_broker_at_;
    if (problem_.empty() && (app_.pools.empty() || (first_broker_at_ > 0 && now - first_broker_at_ > 5)))
        lost("no pool's queues are on a single Redis server without TLS; name one as `fleet.redis`");
}

void FleetMember::prepare(Seconds now) {
    left_ = left_ && context_.host.stopping;
    find_redis(now);
    const bool is_heard = now - facts.heard_at < trust;
    const auto value_of = [&](const std::string& name) {
        return facts.pauses.contains(name) ? facts.pauses.at(name) : 0;
    };
    for (auto& [name, pool] : app_.pools) {
        pool.fleet.awaited = facts.awaited;
        const bool paused = !facts.awaited && std::max(value_of("*"), value_of(name)) % 2 == 1;
        if (std::exchange(pool.fleet.paused, paused) != paused)
            context_.note(Level::info, {&app_, &pool},
                          paused ? "paused by the fleet" : "resumed by the fleet", telemetry::Topic::command);
        pool.fleet.hosts = is_heard ? pool.fleet.hosts : 1;
    }
    if (!is_heard)
        each_lease([](const queues::Bid&, policy::Lease& lease) { lease.granted = 0; });
}

void FleetMember::review(Seconds now) {
    if (facts.restart_generation != 0) {
        const auto& name = app_.config.name;
        if (const auto outcome = deploy_outcome(context_.host, {{name, facts.restart_generation}}, false)) {
            facts.restart_generation = 0;
            facts.restart_done = facts.restart_seen;
            facts.restart_status = context_.host.stopping ? control::done : outcome->status;
            facts.restart_text = outcome->text.substr(0, 250);
            sent_at_ = long_ago;
        }
        context_.plan_within(0.05);
    }
    if (in_flight_ || left_ || !connection_ || !connection_->is_up())
        return;
    Seconds gap = between_beats;
    each_lease([&](const queues::Bid& bid, const policy::Lease& lease) {
        const auto last = last_bids_.find(bid.name);
        const bool wants_more = bid.want > (last == last_bids_.end() ? 0 : last->second.want);
        if (bid.want > lease.granted && (wants_more || !bid.is_lease) && problem_.empty())
            gap = std::min(gap, bid.is_lease || last == last_bids_.end() ? lease_gap : demand_gap);
    });
    if (now - sent_at_ >= gap - 0.01)
        beat(now);
    else
        context_.plan_within(sent_at_ + gap - now);
}

void FleetMember::beat_now() {
    sent_at_ = long_ago;
    context_.plan_now();
}

void FleetMember::beat(Seconds now) {
    std::vector<queues::Bid> bids;
    each_lease([&](const queues::Bid& bid, const policy::Lease& lease) {
        if (bid.keep + lease.wanted > 0 &&
            (bid.is_lease || (bid.limit > 0 && app_.pools.begin()->second.fleet.hosts > 1)) && !left_)
            bids.push_back(bid);
    });
    auto before = std::exchange(last_bids_, {});
    for (const auto& bid : bids) {
        before.erase(bid.name);
        last_bids_[bid.name] = bid;
    }
    for (const auto& entry : before)
        bids.push_back({entry.first});
    in_flight_ = true;
    sent_at_ = now;
    store_->beat(facts.id, left_ ? "" : summary(), facts.pauses, facts.restart_seen, bids,
                 [this, bids, now](const auto& answer) {
                     in_flight_ = false;
                     answer ? answered(bids, *answer, now)
                            : lost(fmt::format("Redis at {}: {}", facts.address.label(), store_->error()));
                 });
}

void FleetMember::answered(const std::vector<queues::Bid>& bids, const queues::Beat& beat, Seconds sent) {
    if (!std::exchange(problem_, "").empty())
        context_.note(Level::info, {&app_}, "is back in its fleet");
    std::map<std::string, int> granted;
    for (std::size_t i = 0; i < bids.size(); ++i)
        granted[bids[i].name] = beat.granted[i];
    each_lease([&](const queues::Bid& bid, policy::Lease& lease) {
        lease.granted = granted.contains(bid.name) ? granted.at(bid.name) : 0;
    });
    for (auto& [name, pool] : app_.pools)
        pool.fleet.hosts = beat.hosts;
    facts.heard_at = sent;
    facts.awaited = false;
    follow_orders(beat);
    context_.plan_now();
}

void FleetMember::follow_orders(const queues::Beat& beat) {
    const auto before = facts.pauses;
    for (const auto& [name, value] : beat.pauses) {
        if (facts.pauses.contains(name) || facts.pauses.size() < beat.pauses.size() + 100)
            facts.pauses[name] = std::max(facts.pauses[name], value);
    }
    try {
        if (facts.pauses != before) {
            sent_at_ = os::now() - between_beats + 0.1;
            write_state_file(pauses_file(), to_line({{"format", 1}, {"pauses", facts.pauses}}), 0644);
        }
    } catch (const std::system_error& error) {
        context_.note(Level::warning, {&app_},
                      std::string("only Redis keeps the fleet's pauses: cannot ") + error.what());
    }
    if (beat.restart <= facts.restart_seen)
        return;
    const bool is_first = std::exchange(facts.restart_seen, beat.restart) == 0;
    if (app_.removed ||
        (is_first && static_cast<Seconds>(beat.now - beat.restart) / 1000 > os::now() - facts.joined_at)) {
        facts.restart_status = control::done;
        facts.restart_done = beat.restart;
        facts.restart_text = app_.removed ? "no longer has this app" : "has started since";
        return;
    }
    facts.restart_generation =
        policy::request_deploy(app_, os::resolve(app_.config.launch.directory), "the fleet");
}

void FleetMember::lost(const std::string& why) {
    in_flight_ = facts.awaited = false;
    facts.heard_at = long_ago;
    ++losses_;
    const auto text = "cannot reach its fleet, so no job starts under a fleet_max_workers: " + why;
    if (std::exchange(problem_, text) != text)
        context_.note(Level::error, {&app_}, text);
    context_.plan_now();
}

bool FleetMember::leave() {
    if (!in_flight_ && !left_ && store()) {
        left_ = true;
        beat(os::now());
    }
    return !in_flight_;
}

std::string FleetMember::summary() const {
    long workers = 0;
    long busy = 0;
    std::size_t paused = 0;
    std::vector<std::string> pools;
    for (const auto& [name, pool] : app_.pools) {
        pools.push_back(app_.config.name + "/" + name);
        paused += pool.is_paused() ? 1U : 0U;
        workers += std::ssize(pool.workers);
        busy += std::ranges::count_if(
            pool.workers, [](const auto& entry) { return entry.second.phase == policy::Phase::busy; });
    }
    return to_line(
        {{"name", host_name()},
         {"version", DROVER_VERSION},
         {"state", context_.host.stopping                 ? "stopping"
                   : paused > 0 && paused == pools.size() ? "paused"
                                                          : "running"},
         {"release", app_.current.launch.directory.substr(0, 250)},
         {"generation", app_.current.id},
         {"uptime", static_cast<long>(os::now() - facts.joined_at)},
         {"own_pause",
          std::ranges::any_of(app_.pools, [](const auto& entry) { return entry.second.paused; }) ? 1 : 0},
         {"workers", workers},
         {"busy", busy},
         {"pause", !facts.awaited && is_paused(context_.host, pools) ? last_pause() : 0},
         {"restart", facts.restart_done},
         {"restart_status", facts.restart_status},
         {"restart_text", facts.restart_text}});
}

} // namespace drover::master

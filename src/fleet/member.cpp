#include "fleet/member.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/archive.hpp"
#include "fleet/summary.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/random.hpp"
#include "policy/fleet/holds.hpp"

namespace drover::fleet {
namespace {

/// After one pool has told its connection, the others get this long to tell one that suits a fleet.
constexpr Seconds patience_for_pools = 5;

} // namespace

Member::Member(policy::Ref<policy::Host> host, policy::Ref<policy::App> app, const queues::Brokers& brokers,
               telemetry::EventLog& events, os::Ticker& ticker, os::Loop& loop,
               const os::StateFiles& state_files, const std::optional<Saved>& saved)
    : host_(host), app_(app), brokers_(brokers), events_(events), ticker_(ticker), loop_(loop),
      pauses_file_(state_files.path_of("fleet-" + app->config.name, ".json")) {
    if (saved) {
        id_ = saved->id;
        location_ = saved->location;
        membership_ = saved->membership;
        return;
    }
    id_ = os::random_token();
    membership_.joined_at = os::now();
    load_pauses();
}

void Member::load_pauses() {
    try {
        const auto text = os::read_state_file(pauses_file_);
        if (text.empty())
            return;
        const Json saved = Json::parse(text);
        membership_.pauses = Archive::read<policy::FleetPauses>(saved.at("pauses"));
        membership_.holds =
            Archive::read<std::vector<policy::FleetHold>>(saved.value("holds", Json::array()));
    } catch (const std::system_error& error) {
        events_.add(Level::warning, {app_->config.name},
                    std::string("the fleet's pauses are unknown until Redis answers: cannot ") +
                        error.what());
    } catch (const Json::exception&) {
        events_.add(Level::warning, {app_->config.name},
                    pauses_file_ + " is damaged, so the fleet's pauses are unknown until Redis answers");
    }
}

void Member::save_pauses() {
    try {
        const Json saved{{"format", 1},
                         {"pauses", Archive::write(membership_.pauses)},
                         {"holds", Archive::write(membership_.holds)}};
        os::write_state_file(pauses_file_, to_line(saved), 0644);
    } catch (const std::system_error& error) {
        events_.add(Level::warning, {app_->config.name},
                    std::string("the fleet's pauses are saved only in Redis, and not on this host: cannot ") +
                        error.what());
    }
}

std::string Member::host_name() const {
    return app_->config.fleet.host.empty() ? os::host_name() : app_->config.fleet.host;
}

Store* Member::store() {
    return problem_.empty() && connection_ && connection_->is_up() ? store_.get() : nullptr;
}

std::vector<Location> Member::candidate_locations() const {
    if (!app_->config.fleet.redis.host.empty())
        return {{app_->config.fleet.redis, ""}};
    std::vector<Location> locations;
    for (const auto& [pool, known] : brokers_.known()) {
        const auto& prefix = known.connection.key_prefix;
        if (pool.app == app_->config.name && known.connection.is_single_redis())
            locations.push_back({known.connection.redis, prefix.substr(0, prefix.rfind("queues:"))});
    }
    // A version that knows no TLS sees only the others, and all hosts must choose the same.
    const auto has_tls = [](const Location& location) { return location.redis.tls.has_value(); };
    if (!std::ranges::all_of(locations, has_tls))
        std::erase_if(locations, has_tls);
    // The files for TLS may lie in the release, and so differ between pools during a deploy.
    for (Location& location : locations)
        location.redis.tls = locations.front().redis.tls;
    return locations;
}

void Member::find_redis(Seconds now) {
    const auto candidates = candidate_locations();
    // Each host could pick another, and they would form two fleets.
    if (std::ranges::adjacent_find(candidates, std::not_equal_to()) != candidates.end()) {
        location_.redis = {};
        if (connection_ || problem_.empty())
            lost("its pools use different Redis servers, databases or prefixes; name one as `fleet.redis`");
        return connection_.reset();
    }
    if (!candidates.empty() && candidates[0] != location_) {
        location_ = candidates[0];
        policy::contact_is_outdated(membership_);
        connection_.reset();
    }
    if (connection_)
        return;
    if (location_.redis.host.empty())
        wait_for_location(now);
    else
        connect();
}

void Member::connect() {
    in_flight_ = false;
    ++losses_;
    const queues::RedisConnection::Handlers handlers{.up = [this] { beat_now(); },
                                                     .down = [this](const auto& why) { redis_failed(why); }};
    connection_ = std::make_unique<queues::RedisConnection>(loop_, location_.redis, app_->current.launch.user,
                                                            handlers);
    store_ = std::make_unique<Store>(*connection_, location_.prefix, app_->config.name);
}

void Member::wait_for_location(Seconds now) {
    const auto is_of_this_app = [&](const auto& entry) { return entry.first.app == app_->config.name; };
    if (std::ranges::any_of(brokers_.known(), is_of_this_app))
        first_connection_known_at_ = first_connection_known_at_.value_or(now);
    const bool has_waited = now - first_connection_known_at_.value_or(now) > patience_for_pools;
    if (problem_.empty() && (app_->pools.empty() || has_waited))
        lost("no pool's queues are on a single Redis server that Drover can connect to directly; name one as "
             "`fleet.redis`");
}

void Member::before_plan(Seconds now) {
    // A reload may have taken the app out of its fleet and put it back.
    if (!host_->stopping)
        has_left_ = false;
    find_redis(now);
    policy::follow_fleet_holds(host_, app_, membership_, os::unix_time());
    policy::follow_fleet(host_, app_, membership_, now);
}

void Member::after_plan(Seconds now) {
    if (membership_.restart_generation != 0)
        ticker_.tick_within(0.05);
    if (policy::finish_restart(*host_, *app_, membership_))
        sent_at_ = long_ago;
    if (in_flight_ || has_left_ || !connection_ || !connection_->is_up())
        return;
    const Seconds gap =
        problem_.empty() ? policy::time_between_beats(*app_, sent_bids_) : policy::between_beats;
    // A tick that comes a moment early must not put the beat off to the next.
    if (now - sent_at_ >= gap - 0.01)
        beat(now);
    else
        ticker_.tick_within(sent_at_ + gap - now);
}

void Member::own_restart_ordered(std::int64_t order, const policy::Result& own_result) {
    policy::own_restart_ordered(membership_, order, own_result);
    beat_now();
}

void Member::beat_now() {
    sent_at_ = long_ago;
    ticker_.tick_now();
}

void Member::beat(Seconds now) {
    const auto bids = policy::make_bids(*app_, sent_bids_, has_left_);
    const auto summary =
        has_left_ ? "" : encode(summarize(*host_, *app_, membership_, host_name(), os::now()));
    in_flight_ = true;
    sent_at_ = now;
    store_->beat(id_, summary, membership_, bids, [this, bids, now](const std::optional<Beat>& answer) {
        in_flight_ = false;
        if (answer)
            answered(bids, *answer, now);
        else
            redis_failed(store_->error());
    });
}

void Member::answered(const std::vector<policy::Bid>& bids, const Beat& beat, Seconds sent) {
    if (!problem_.empty())
        events_.add(Level::info, {app_->config.name}, "is back in its fleet");
    problem_.clear();
    questions_ = beat.questions;
    std::map<std::string, int> granted;
    for (std::size_t i = 0; i < bids.size(); ++i)
        granted[bids[i].name] = beat.granted[i];
    policy::apply_grants(app_, granted, beat.hosts);
    policy::beat_answered(membership_, sent);
    const bool has_new_pause = policy::pauses_ordered(membership_, beat.pauses);
    const bool has_new_hold =
        policy::holds_ordered(host_, app_, membership_, beat.holds, beat.now, os::unix_time());
    if (has_new_pause || has_new_hold) {
        // The host that gave the order waits to see it in our summary, so the next beat comes early.
        sent_at_ = os::now() - policy::between_beats + 0.1;
        save_pauses();
    }
    policy::restart_ordered(app_, membership_, beat.restart, beat.now, os::resolve, os::now());
    look_for_silent_hosts(beat);
    ticker_.tick_now();
}

void Member::look_for_silent_hosts(const Beat& beat) {
    if (!silent_hosts_.take_beat(beat, os::now()))
        return;
    store_->peers([this](const std::optional<std::vector<Peer>>& peers) {
        if (!peers)
            return;
        for (const auto& name : silent_hosts_.take_peers(*peers, os::now()))
            events_.add(Level::warning, {app_->config.name},
                        "the host " + name + " of its fleet has fallen silent", Topic::alert);
    });
}

void Member::redis_failed(const std::string& why) {
    lost(fmt::format("Redis at {}: {}", location_.redis.label(), why));
}

void Member::lost(const std::string& why) {
    in_flight_ = false;
    ++losses_;
    policy::contact_lost(membership_);
    silent_hosts_.contact_lost();
    const auto text =
        "cannot reach its fleet, so no job starts under a fleet_max_workers, a rate or a max_running: " + why;
    if (problem_ != text)
        events_.add(Level::error, {app_->config.name}, text);
    problem_ = text;
    ticker_.tick_now();
}

bool Member::leave() {
    if (!in_flight_ && !has_left_ && store()) {
        has_left_ = true;
        beat(os::now());
    }
    return !in_flight_;
}

} // namespace drover::fleet

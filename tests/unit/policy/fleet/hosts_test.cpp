// Several modelled hosts that bid for one fleet's leases.

#include <algorithm>
#include <list>

#include <doctest/doctest.h>

#include "policy/fleet/bids.hpp"
#include "policy/fleet/holds.hpp"
#include "policy/simulation/world.hpp"

using namespace drover;
using namespace drover::test;

namespace {

struct FleetHost : World {
    using World::World;

    policy::Membership membership;
    policy::SentBids sent;
    Seconds sent_at = long_ago;
    bool is_cut_off = false;
};

struct ModelFleet {
    struct Holding {
        int count = 0;
        Seconds ends = 0;
    };

    std::list<FleetHost> hosts;
    std::map<std::string, std::map<const FleetHost*, Holding>> holdings; ///< As Redis has them.

    int grant(const FleetHost& host, const policy::Bid& bid) {
        std::int64_t free = bid.limit;
        for (const auto& [holder, holding] : holdings[bid.name]) {
            if (holder != &host && holding.ends >= host.now)
                free -= holding.count;
        }
        const int granted = static_cast<int>(std::clamp<std::int64_t>(free, 0, bid.want));
        holdings[bid.name][&host] = {std::max(granted, bid.keep), host.now + policy::lease_life + bid.period};
        return granted;
    }

    void beat(FleetHost& host) {
        std::map<std::string, int> granted;
        for (const auto& bid : policy::make_bids(host.app(), host.sent, false))
            granted[bid.name] = grant(host, bid);
        host.sent_at = host.now;
        policy::apply_grants(host.app(), granted, static_cast<int>(hosts.size()));
        policy::beat_answered(host.membership, host.now);
    }

    /// Returns how many jobs then run on all hosts.
    int step() {
        int running = 0;
        for (FleetHost& host : hosts) {
            if (!host.is_cut_off &&
                host.now - host.sent_at >= policy::time_between_beats(host.app(), host.sent))
                beat(host);
            policy::follow_fleet(host.host, host.app(), host.membership, host.now);
            host.plan();
            host.run(0.1);
            running += host.running();
        }
        return running;
    }
};

} // namespace

TEST_CASE("fleet: hosts that are cut off at random keep to fleet_max_workers together, and reach it") {
    for (unsigned seed = 1; seed <= 8; ++seed) {
        CAPTURE(seed);
        auto main = pool_of("a", 1, 4);
        (seed % 2 == 0 ? main.fleet_max_workers : main.queues[0].fleet_max_workers) = 3;
        ModelFleet fleet;
        for (unsigned number = 0; number < 3; ++number) {
            FleetHost& host = fleet.hosts.emplace_back(10 * seed + number);
            host.load(host_of({main}));
            host.push("a", 2000, 0.5);
        }
        int most_running = 0;
        for (int step = 0; step < 600; ++step) {
            for (FleetHost& host : fleet.hosts) {
                if (host.pick(0, 150) == 0)
                    host.is_cut_off = !host.is_cut_off;
            }
            most_running = std::max(most_running, fleet.step());
        }
        CHECK(most_running == 3);
    }
}

TEST_CASE("fleet: hosts that are cut off at random keep to a rate and a max_running together") {
    for (unsigned seed = 1; seed <= 6; ++seed) {
        CAPTURE(seed);
        const bool has_rate = seed > 2;
        const bool has_faults = seed % 2 == 0;
        auto file = host_of({pool_of("a", 1, 4)});
        file.apps[0].fleet.enabled = true;
        if (seed > 4)
            file.apps[0].pools[0].queues[0].rate = {10, 1};
        else
            file.apps[0].jobs = {
                {.pattern = "Job", .rate = {has_rate ? 10 : 0, 1}, .max_running = has_rate ? 0 : 3}};
        ModelFleet fleet;
        for (unsigned number = 0; number < 3; ++number) {
            FleetHost& host = fleet.hosts.emplace_back(10 * seed + number);
            host.load(file);
            host.push("a", 1000, 0.2);
        }
        int most_running = 0;
        for (int step = 0; step < 400; ++step) {
            for (FleetHost& host : fleet.hosts) {
                if (has_faults && host.pick(0, 150) == 0)
                    host.is_cut_off = !host.is_cut_off;
            }
            most_running = std::max(most_running, fleet.step());
        }
        if (!has_rate) {
            CHECK(most_running == 3);
            continue;
        }
        std::vector<Seconds> starts;
        for (const FleetHost& host : fleet.hosts)
            std::ranges::transform(host.started, std::back_inserter(starts), &ModelJob::started);
        std::ranges::sort(starts);
        CHECK(starts.size() >= (has_faults ? 100 : 370));
        for (std::size_t i = 10; i < starts.size(); ++i)
            REQUIRE(starts[i] - starts[i - 10] >= 1);
    }
}

TEST_CASE_FIXTURE(FleetHost, "fleet: the latest order for a class wins, and a pause ends by Redis's clock") {
    load(host_of({pool_of("a", 1, 1)}));
    const auto pauses_after = [&](const std::vector<policy::FleetHold>& orders, std::int64_t redis_now) {
        policy::holds_ordered(host, app(), membership, orders, redis_now, now);
        policy::follow_fleet_holds(host, app(), membership, now);
        return app().holds.fleet_pauses.size();
    };
    const policy::HoldTarget charge{.job_class = "Charge"};
    CHECK(pauses_after({{charge, 2000, policy::no_end}}, 3000) == 1);
    CHECK(pauses_after({{charge, 1000, 1000}}, 3000) == 1);
    CHECK(pauses_after({{charge, 4000, 4000}}, 4000) == 0);
    CHECK(pauses_after({{charge, 5000, 9000}}, 8000) == 1);
    CHECK(pauses_after({}, 9001) == 0);
}

TEST_CASE_FIXTURE(FleetHost, "fleet: the latest order to pause or resume wins, in whatever order they come") {
    load(host_of({pool_of("a", 1, 1)}));
    policy::beat_answered(membership, now);
    const auto is_paused_after = [&](const policy::FleetPauses& pauses) {
        policy::pauses_ordered(membership, pauses);
        policy::follow_fleet(host, app(), membership, now);
        return pool().is_paused();
    };
    CHECK(is_paused_after({{policy::whole_app, {20, true}}}));
    CHECK(is_paused_after({{policy::whole_app, {10, false}}}));
    CHECK(is_paused_after({})); // Redis has lost it
    CHECK_FALSE(is_paused_after({{"main", {30, false}}}));
}

TEST_CASE_FIXTURE(FleetHost,
                  "fleet: an order to restart is followed once, unless it is older than this master") {
    load(host_of({pool_of("a", 1, 1)}));
    membership.joined_at = now;
    run(10);
    const auto order = [&](std::int64_t at) {
        const auto resolve = [](const std::string&) { return "/v2"; };
        policy::restart_ordered(app(), membership, at, 60'000, resolve, now);
        run(2);
        return policy::finish_restart(host, app(), membership);
    };
    CHECK_FALSE(order(40'000));
    CHECK(app().current.id == 1);
    CHECK(order(59'000));
    CHECK(membership.restart_done == 59'000);
    CHECK(membership.restart_result.succeeded);
    CHECK_FALSE(order(59'000));
    CHECK(app().current.id == 2);
}

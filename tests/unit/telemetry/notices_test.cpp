#include "telemetry/notices.hpp"

#include <doctest/doctest.h>

#include "fleet/reports.hpp"
#include "fleet/summary.hpp"

using namespace drover;

TEST_CASE("notices: one outage is one notice, and it comes before all else") {
    using telemetry::ProblemKind;
    const std::string outage = "cannot use Redis at cache:6379: Connection refused";
    telemetry::Snapshot snapshot;
    for (const char* name : {"blog", "shop"}) {
        auto& app = snapshot.apps.emplace_back(telemetry::AppSnapshot{.name = name});
        app.fleet = telemetry::FleetSnapshot{"cannot reach its fleet"};
        for (const char* pool : {"mail", "main"})
            app.pools.push_back({.name = pool,
                                 .problems = {{ProblemKind::crash, "a worker died"},
                                              {ProblemKind::broker, outage},
                                              {ProblemKind::pop, "workers cannot fetch jobs"}},
                                 .outage = outage});
        snapshot.alerts.push_back({"broker_unreachable", name, name, outage});
        snapshot.alerts.push_back({"crash_loop", name, std::string(name) + "/main", "workers keep dying"});
        snapshot.alerts.push_back({"max_wait", name, std::string(name) + "/main/default", "too long"});
        snapshot.alerts.push_back({"max_backlog", name, std::string(name) + "/other/default", "too many"});
    }
    snapshot.apps[0].pools[0].state = telemetry::PoolState::paused;

    const auto notices = telemetry::notices_of(snapshot);
    REQUIRE(notices.size() == 3);
    CHECK(notices[0].causes[0].text == outage);
    CHECK(notices[0].causes[0].subjects.size() == 4);
    CHECK(notices[1].kind == "max_backlog");
    CHECK(notices[2].kind == "paused");
}

TEST_CASE("notices: no kind of alert is lost") {
    using enum policy::AlertKind;
    // The other three are told from the state itself.
    for (const auto kind : {breaker_open, crash_loop, failures, job_killed, max_backlog, max_wait,
                            task_failed, task_missed, task_skipped})
        CHECK(telemetry::notices_of({.alerts = {{name_of(kind), "shop", "shop", "text"}}}).size() == 1);
}

TEST_CASE("notices: a silent host is remembered for 15 minutes, or until it or a successor is back") {
    const auto peer = [](const char* id, const char* name, Seconds silent_for, std::int64_t uptime = 5000) {
        return fleet::Peer{id, silent_for, fleet::encode({.name = name, .uptime = uptime})};
    };
    fleet::SilentHosts silent;
    const fleet::Beat beat{.hosts = 1, .silent_hosts = 1};
    CHECK_FALSE(silent.take_beat(beat, 100)); // it may itself have been away
    CHECK(silent.take_beat(beat, 111));
    CHECK(silent.take_peers({peer("1", "a", 0), peer("2", "b", 11)}, 111) == std::vector<std::string>{"b"});
    CHECK_FALSE(silent.take_beat(beat, 112));
    CHECK(silent.take_peers({peer("1", "a", 0)}, 200).empty());
    CHECK(silent.list(200).at(0).silent_for == 100);
    CHECK(silent.list(1001).empty());

    SUBCASE("it is back") {
        silent.take_peers({peer("1", "a", 0), peer("2", "b", 0)}, 300);
    }
    SUBCASE("its host has a new master") {
        silent.take_peers({peer("1", "a", 0), peer("3", "b", 0, 2)}, 300);
    }
    SUBCASE("this host cannot tell") {
        silent.contact_lost();
    }
    CHECK(silent.list(300).empty());
}

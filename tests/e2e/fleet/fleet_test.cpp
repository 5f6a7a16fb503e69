#include <csignal>

#include <fmt/core.h>

#include "control/client.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/processes/process.hpp"
#include "support/fleet.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(Fleet,
                  "fleet: a pause through one master binds another that is restarted, even after a flush") {
    uses_apps_redis = true;
    boot_all(2, "main: {workers: 1}");
    CHECK(on(hosts[0], {"pause", "--fleet"}).text == "h0: paused\nh1: paused\n");
    redis.command({"FLUSHALL"});
    AWAIT(redis.number({"EXISTS", "shop_drover:1:shop:pauses"}) == 1);
    dispatch({{"id", "job"}, {"count", 4}});
    REQUIRE(on(hosts[1], {"stop"}).status == 0);
    REQUIRE(run({"rm", "-r", root + "/run/state"}).status == 0);
    boot(hosts[1]);
    AWAIT(app_on(hosts[1])["pools"][0]["state"] == "paused" && processes("queue:work").empty());
    CHECK_HAS(on(hosts[1], {"resume"}).text, "the fleet's pause stays");
    CHECK(started() == 0);
    CHECK(on(hosts[1], {"resume", "--fleet"}).text == "h0: resumed\nh1: resumed\n");
    AWAIT(ended() == 4);
}

TEST_CASE_FIXTURE(
    Fleet, "fleet: under a cap of 1, jobs never overlap through a flush, a wrong clock, a stop and a kill") {
    const char* capped = "";
    SUBCASE("on a pool") {
        capped = "main: {min_workers: 0, max_workers: 3, fleet_max_workers: 1}";
    }
    SUBCASE("on a queue") {
        capped = "main: {queues: [{name: default, fleet_max_workers: 1}], max_workers: 3}";
    }
    open("clock-ahead");
    boot_all(3, capped,
             {{"LD_PRELOAD", FAULTS_LIBRARY},
              {"FAULTS", shared("")},
              {"ASAN_OPTIONS", "verify_asan_link_order=0"}});
    hold("first");
    dispatch({{"id", "short"}, {"count", 10}, {"do", "sleep"}, {"with", 0.05}});
    meeting.command({"FLUSHALL"});
    const Seconds flushed = os::now();
    Host& active = host_of("first");
    CHECK(on(active, {"upgrade"}).status == 0);
    active.master->signal(SIGTERM);
    AWAIT(os::now() > flushed + 6); // past the time in which a fresh Redis grants nothing
    CHECK(started() == 1);
    open("first");
    AWAIT(ended("short") == 10);
    CHECK(active.master->wait() == 0);

    hold("second");
    Host& doomed = host_of("second");
    doomed.master->signal(SIGKILL);
    doomed.master->wait();
    open("second");
    run_job();
    CHECK(most_at_once() == 1);
}

TEST_CASE_FIXTURE(
    Fleet, "fleet: a host that is cut off starts no capped job, serves its other pool, and catches up") {
    boot_all(3, "capped: {queues: [capped], fleet_max_workers: 1}, main: {workers: 1}");
    hold("before", {{"queue", "capped"}});
    Host& cut = host_of("before");
    Host& other = hosts[&cut == &hosts[0] ? 1 : 0];
    const Port nowhere;
    cut.proxy.target = nowhere.number;
    cut.proxy.silence();
    AWAIT(!app_on(cut)["fleet"]["problem"].is_null());
    dispatch({{"id", "after"}, {"queue", "capped"}, {"do", "hold"}, {"with", "after"}});
    open("before");
    CHECK(&host_of("after") != &cut);
    dispatch({{"id", "plain"}, {"count", 3}, {"do", "hold"}, {"with", "after"}});
    AWAIT(started("plain") == 3);
    open("after");

    switch_to("broken", "throw new Exception('no licence');");
    const auto refused = on(other, {"restart", "--fleet"});
    CHECK(refused.status == 1);
    CHECK_HAS(refused.text, "no other host was restarted");
    CHECK(std::ranges::count_if(
              hosts, [](const Host& host) { return contains(host.master->text(), "no licence"); }) == 1);
    switch_to("two");
    const auto partial = on(other, {"restart", "--fleet"});
    CHECK(partial.status == 1);
    CHECK(count_in(partial.text, "releases/two") == 2);
    CHECK_HAS(partial.text, cut.name + ": no contact for");
    CHECK_HAS(on(other, {"status", "--fleet"}).text, "silent");
    cut.proxy.target = meeting.port();
    AWAIT(count_in(on(other, {"status", "--fleet", "--json"}).text, "releases/two") == 3);
    CHECK(on(cut, {"restart", "--fleet"}).status == 0);
}

TEST_CASE_FIXTURE(
    Fleet, "fleet: ten hosts that see 10 jobs start about 10 workers, and take over a paused one's share") {
    uses_apps_redis = true;
    boot_all(10, "main: {min_workers: 0, max_workers: 10, idle_timeout: 3s}");
    REQUIRE(on(hosts[0], {"pause"}).status == 0);
    AWAIT(processes("queue:work").empty());
    dispatch({{"id", "job"}, {"count", 10}, {"do", "hold"}, {"with", "gate"}});
    std::set<int> workers;
    AWAIT(workers.merge(processes("queue:work")), started() == 10);
    workers.merge(processes("queue:work"));
    fmt::print("FIGURES: 10 hosts started {} workers for 10 jobs\n", workers.size());
    CHECK(workers.size() <= 30); // each on its own, they would start 90
    open("gate");
}

TEST_CASE_FIXTURE(Site, "fleet: with pools on two Redis databases, the file has to name one") {
    app_keys = "fleet: true";
    settings["queue.connections.second"] = {
        {"driver", "redis"}, {"connection", "cache"}, {"queue", "default"}};
    start("main: {workers: 1}, second: {connection: second, workers: 1}");
    AWAIT(contains(app()["fleet"].dump(), "name one as `fleet.redis`"));
    CHECK(drover({"pause", "--fleet"}).status == 1);
    run_job();
    app_keys = fmt::format("fleet: {{redis: {{host: 127.0.0.1, port: {}}}}}", redis.port());
    configure("main: {workers: 1}, second: {connection: second, workers: 1}");
    must({"reload"});
    AWAIT(drover({"status", "--fleet"}).status == 0);
    app_keys = "";
    configure("main: {workers: 1}");
    must({"reload"});
    AWAIT(redis.number({"ZCARD", "drover:1:shop:hosts"}) == 0);
}

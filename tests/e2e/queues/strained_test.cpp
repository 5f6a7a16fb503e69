// A host or a broker at its limits.

#include <csignal>

#include "base/text.hpp"
#include "os/files.hpp"
#include "support/fleet.hpp"
#include "support/servers.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(Site, "strain: nice holds for a worker's whole session") {
    SKIP_UNLESS(!os::read_if_there("/proc/self/autogroup").empty(), "this kernel has no autogroups");
    start("main: {workers: 3, nice: 2}");
    for (const int worker : pids())
        AWAIT(contains(os::read_if_there(fmt::format("/proc/{}/autogroup", worker)), "nice 2\n"));
}

TEST_CASE_FIXTURE(Site, "strain: an upgrade near the limit on descriptors keeps the master and its workers") {
    std::string limit = "ulimit -n 70";
    std::string pools = "main: {workers: 12}";
    SUBCASE("the hard limit") {}
    SUBCASE("the soft limit") {
        limit = "ulimit -S -n 40";
        pools = "main: {workers: 1}";
        app_keys = "programs: {many: {command: sleep 7300, count: 60}}";
    }
    SUBCASE("from the release") {
        NEEDS_RELEASE();
        binary = released_binary();
    }
    launch.argv = {"sh", "-c", limit + " && exec \"$@\"", "sh"};
    start(pools);
    AWAIT(app_keys.empty() || processes("sleep 7300").size() == 60);
    hold("job");
    const auto workers = pids();
    must({"upgrade", current_binary()});
    CHECK(pids() == workers);
    open("job");
    finished("job");
    if (!app_keys.empty()) {
        must({"restart"});
        CHECK(run_php("return posix_getrlimit()['soft openfiles'];") == 40);
    }
}

TEST_CASE_FIXTURE(Site, "strain: 20,000 queues on SQLite are accepted, and a job on the last is found") {
    SKIP_UNLESS(!is_sanitized(), "the sanitizer's build is too slow for so many queues");
    dotenv["QUEUE_CONNECTION"] = "database";
    Words pools;
    for (int pool = 0; pool < 4; ++pool) {
        Words queues;
        for (int queue = 0; queue < 5000; ++queue)
            queues.push_back(fmt::format("q{}-{}", pool, queue));
        pools.push_back(
            fmt::format("p{}: {{queues: '{}', max_workers: 1, sleep: 50}}", pool, join(queues, ",")));
    }
    configure(join(pools, ", "));
    failed_jobs();
    start_master();
    run_job({{"queue", "q3-4999"}});
    run_job({{"queue", "q0-2500"}});
    CHECK_FALSE(logged("cannot"));
}

TEST_CASE_FIXTURE(Fleet, "strain: a fleet grants leases on a full Redis, and none is evicted") {
    meeting.command({"CONFIG", "SET", "maxmemory-policy", "volatile-lru"});
    meeting.command({"CONFIG", "SET", "maxmemory", "1"});
    boot_all(2, "main: {min_workers: 0, max_workers: 3, fleet_max_workers: 1}");
    dispatch({{"id", "job"}, {"count", 8}, {"do", "sleep"}, {"with", 0.3}});
    AWAIT(ended() == 8);
    CHECK(most_at_once() == 1);
    CHECK(on(hosts[0], {"pause", "--fleet"}).status == 0);
}

TEST_CASE_FIXTURE(Site, "strain: a fleet and its queues work on a clustered Redis behind one address") {
    const Port bus;
    Redis clustered(shared(""), {"--cluster-enabled", "yes", "--cluster-port", std::to_string(bus.number)});
    clustered.command({"CLUSTER", "ADDSLOTSRANGE", "0", "16383"});
    AWAIT(contains(clustered.command({"CLUSTER", "INFO"}), "cluster_state:ok"));
    settings["database.redis.queues"] = {{"host", "127.0.0.1"}, {"port", clustered.port()}};
    settings["queue.connections.redis.connection"] = "queues";
    SUBCASE("read by the master") {}
    SUBCASE("read by the probe") {
        settings["database.redis.queues"]["context"] = {{"unused", true}};
        settings["database.redis.queues"]["scheme"] = "tcp";
    }
    app_keys = fmt::format("fleet: {{redis: {{host: 127.0.0.1, port: {}}}}}", clustered.port());
    start("main: {queues: ['{a}', '{b}'], min_workers: 0, sleep: 50, fleet_max_workers: 1}");
    run_job({{"queue", "{a}"}});
    run_job({{"queue", "{b}"}});
    must({"restart", "--fleet"});
    CHECK(pool()["depth"] != "unknown");
}

TEST_CASE_FIXTURE(Fleet, "strain: a lone job gets a worker after an outage of the queue's Redis") {
    dotenv["CACHE_STORE"] = "array";
    write_dotenv(root + "/current");
    boot_all(2, "main: {min_workers: 1, sleep: 100ms}");
    redis.kill();
    AWAIT(std::ranges::all_of(
        hosts, [&](const Host& host) { return contains(host.master->text(), "cannot fetch "); }));
    // Their workers leave before any pop has worked again.
    for (const Host& host : hosts)
        REQUIRE(on(host, {"pause"}).status == 0);
    AWAIT(processes("queue:work").empty());
    redis.start();
    for (const Host& host : hosts) {
        AWAIT(app_on(host)["pools"][0]["depth"] != "unknown");
        REQUIRE(on(host, {"scale", "0..2"}).status == 0);
        REQUIRE(on(host, {"resume"}).status == 0);
    }
    run_job();
}

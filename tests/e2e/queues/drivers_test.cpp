#include <csignal>
#include <filesystem>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "support/servers.hpp"

using namespace e2e;

namespace {

/// A broker whose reservations last two seconds.
struct Driven : Site {
    std::string name = "default";
    std::string pattern = "tenant-*";
    std::string tenant = "tenant-7";
    std::string depth = "polling";

    Driven() { dotenv["RETRY_AFTER"] = "2"; }

    /// With a sleep this long, only the master's readings start a job.
    void begin_serving(const std::string& keys = "") {
        start(fmt::format(
            "main: {{queues: ['{}', '{}'], min_workers: 0, idle_timeout: 300ms, sleep: 50, tries: 5, {}}}",
            name, pattern, keys));
    }

    void check_depth(bool knows_age) {
        must({"pause"});
        dispatch({{"id", "early"}, {"queue", name}, {"count", 3}});
        dispatch({{"id", "late"}, {"queue", name}, {"delay", 600}});
        AWAIT(queue(name)["waiting"] == 3);
        if (knows_age)
            AWAIT(queue(name)["oldest_wait_seconds"] >= 1 && queue(name)["oldest_wait_seconds"] < 60);
        CHECK(pool()["depth"] == depth);
        must({"resume"});
        AWAIT(ended("early") == 3 && processes("queue:work").empty());
        run_job({{"queue", name}, {"delay", 1}});
        run_job({{"queue", tenant}});
        CHECK(started("late") == 0);
    }

    void check_renewal() {
        hold("long", {{"queue", name}});
        const int doomed = hold("killed", {{"queue", tenant}});
        AWAIT(os::now() > starts("killed")[0]["at"].get<double>() + 4);
        CHECK(started("long") + started("killed") == 2);
        kill(doomed, SIGKILL);
        AWAIT(started("killed") == 2 && logged("handed back"));
        CHECK(starts("killed")[1]["attempt"] == 2);
        open("long");
        open("killed");
        CHECK(finished("long") == false);
    }

    void check_all(bool knows_age) {
        begin_serving();
        check_depth(knows_age);
        check_renewal();
        CHECK_FALSE(logged("cannot"));
    }

    /// `rows_read` is the server's own count.
    void check_large_table(const std::string& fill, const std::string& rows_read) {
        const long rows = std::stol(variable("DROVER_TEST_ROWS", "100000"));
        must({"pause"});
        configure("main: {queues: [bulk, other, 'tenant-*'], poll: 1s}");
        must({"reload"});
        php(fmt::format("$db = app('db')->connection('server'); $db->statement(\"insert into jobs (queue, "
                        "payload, attempts, available_at) "
                        "select 'bulk', '', 0, 1 from {}\");",
                        fmt::format(fmt::runtime(fill), rows)));
        AWAIT(queue("bulk")["waiting_capped"] == true);
        const auto count = [&] {
            return php("return (int) app('db')->connection('server')->selectOne(\"" + rows_read + "\")->n;")
                .get<long>();
        };
        const long before = count();
        dispatch({{"id", "behind"}, {"queue", "other"}});
        AWAIT(queue("other")["waiting"] == 1 && count() > before + 1000);
        CHECK(count() - before < 90'000);
        CHECK_HAS(must({"status"}), "000+");
    }
};

bool payloads_have_a_time() {
    return contains(os::read_if_there(vendor() + "/laravel/framework/src/Illuminate/Queue/Queue.php"),
                    "'createdAt'");
}

int probe_of(const Site& site) {
    const auto found = Site::processes("drover: probe");
    REQUIRE_MESSAGE(found.size() == 1, site.log());
    return *found.begin();
}

/// A light probe loads only its database's extensions. Any other PHP loads opcache first.
bool has_light_probe() {
    const auto probes = Site::processes("drover: probe");
    const auto maps =
        probes.size() == 1 ? os::read_if_there(fmt::format("/proc/{}/maps", *probes.begin()), 1 << 20) : "";
    return contains(maps, "/pdo.so") && !contains(maps, "/opcache.so");
}

} // namespace

TEST_CASE_FIXTURE(Site, "with a database and no Redis, a range of 0 to 5 clears 200 jobs and shrinks") {
    dotenv.insert({{"QUEUE_CONNECTION", "database"}, {"CACHE_STORE", "file"}});
    redis.kill();
    start("main: {min_workers: 0, max_workers: 5, idle_timeout: 300ms}");
    AWAIT(processes("queue:work").empty());
    dispatch({{"id", "job"}, {"count", 200}, {"do", "hold"}, {"with", "gate"}});
    AWAIT(started() == 5);
    open("gate");
    AWAIT(ended() == 200 && processes("queue:work").empty());
    CHECK(started() == 200);
    CHECK(most_at_once() == 5);
    CHECK(failed_jobs().empty());
    CHECK(os::read_if_there(shared("laravel.log")).empty());
    must({"stop"});
    CHECK(processes("drover: probe").empty());
}

TEST_CASE_FIXTURE(Driven, "SQLite: depth, waking, patterns, renewal and hand-back") {
    dotenv["QUEUE_CONNECTION"] = "database";
    check_all(true);
    CHECK(has_light_probe());
}

TEST_CASE_FIXTURE(Site, "the light probe gives way to the app for a hold, and when it is killed") {
    dotenv["QUEUE_CONNECTION"] = "database";
    start("main: {min_workers: 0, idle_timeout: 100ms}");
    AWAIT(has_light_probe() && processes("queue:work").empty());
    SUBCASE("a hold") {
        must({"pause", "--class", "App\\Jobs\\ChargeTask"});
        dispatch({{"id", "held"}, {"kind", "Charge"}});
        AWAIT(queue()["held"] == 1);
        CHECK_FALSE(logged("cannot"));
    }
    SUBCASE("a kill") {
        kill(probe_of(*this), SIGKILL);
    }
    run_job();
    CHECK_FALSE(has_light_probe());
    CHECK(started("held") == 0);
}

TEST_CASE_FIXTURE(Site, "a probe that recovers during a stop hands back the job that the stop kills") {
    bool is_renewed = true;
    int signal = SIGKILL;
    SUBCASE("from its death") {}
    SUBCASE("from its death, long before the job's first renewal") {
        is_renewed = false;
    }
    SUBCASE("from a late answer") {
        signal = SIGSTOP;
    }
    dotenv.insert({{"QUEUE_CONNECTION", "database"}, {"RETRY_AFTER", is_renewed ? "4" : "3600"}});
    start("main: {workers: 1, tries: 2}");
    AWAIT(has_light_probe());
    hold("job");
    master->signal(SIGTERM);
    AWAIT(logged("stopping"));
    const int probe = probe_of(*this);
    kill(probe, signal);
    AWAIT(logged("cannot use"));
    if (signal == SIGSTOP)
        kill(probe, SIGCONT);
    if (is_renewed) {
        AWAIT(logged("answers again"));
    } else {
        // Longer than a stop waits for a broker.
        const double down_since = os::now();
        AWAIT(os::now() - down_since > 3.5);
        AWAIT(processes("drover: probe").size() == 1);
        CHECK_FALSE(logged("answers again"));
    }
    must({"stop", "--now"});
    AWAIT(logged("handed back"));
}

TEST_CASE_FIXTURE(Site, "the probe keeps the app booted if the app's own code leads to the table") {
    dotenv["QUEUE_CONNECTION"] = "database";
    php("app('db')->statement('vacuum into ?', [\\App\\Journal::path('other.sqlite')]);");
    const std::string attach =
        "app('db')->statement('attach ? as elsewhere', [\\App\\Journal::path('other.sqlite')]);";
    settings["queue.connections.database.table"] = "elsewhere.jobs";
    switch_to("two", attach);
    php(attach + "config(['queue.connections.moved' => ['table' => 'elsewhere.jobs'] + "
                 "config('queue.connections.database')]);");
    start("main: {min_workers: 0, idle_timeout: 100ms}");
    AWAIT(logged("the probe keeps the app booted") && processes("queue:work").empty());
    run_job({{"connection", "moved"}});
    CHECK(problems() == "[]");
}

TEST_CASE_FIXTURE(Driven, "MariaDB: the same, an outage, and a large table") {
    SKIP_UNLESS(is_installed("/usr/sbin/mariadbd") && php_has("pdo_mysql"), "needs MariaDB and pdo_mysql");
    MariaDb server(*this);
    check_all(true);
    AWAIT(ended("killed") == 1 && pids("busy").empty());
    server.stop(SIGTERM);
    AWAIT(contains(problems(), "cannot use the connection `database`"));
    server.restart();
    run_job();
    AWAIT(pool()["depth"] == "polling");
    run_job({{"queue", "Tenant-Odd"}});
    CHECK(has_light_probe());
    check_large_table(
        "seq_1_to_{}",
        "select variable_value as n from information_schema.global_status where variable_name = 'rows_read'");
}

TEST_CASE_FIXTURE(Driven, "PostgreSQL: the same, and a large table without statistics") {
    SKIP_UNLESS(!Postgres::programs().empty() && php_has("pdo_pgsql"), "needs PostgreSQL and pdo_pgsql");
    Postgres server(*this);
    check_all(true);
    php("app('db')->connection('server')->select('select pg_terminate_backend(pid) from pg_stat_activity "
        "where "
        "usename = current_user and datname is not null and pid <> pg_backend_pid()');");
    run_job();
    CHECK(has_light_probe());
    check_large_table("generate_series(1, {})", "select seq_tup_read + (select sum(idx_tup_read) from "
                                                "pg_stat_user_indexes) as n from pg_stat_user_tables");
    server.stop(SIGQUIT);
}

TEST_CASE_FIXTURE(Driven, "SQS: the same, and a job's own release is not undone") {
    SKIP_UNLESS(!variable("DROVER_TEST_MOTO").empty() && !variable("DROVER_TEST_AWS").empty(),
                "needs Moto and the AWS SDK");
    const Sqs server(*this, {name, tenant});
    begin_serving("poll: 200ms");
    check_depth(false);
    hold("released", {{"do", "releaseAndHold"}});
    check_renewal();
    open("released");
    AWAIT(ended("released") == 1);
    run_job({{"delay", 4}});
    CHECK(started("released") == 1);
    CHECK_FALSE(logged("cannot"));
}

TEST_CASE_FIXTURE(Driven, "beanstalkd: depth, waking, patterns, and the server's own hand-back") {
    SKIP_UNLESS(is_installed("beanstalkd") && !variable("DROVER_TEST_PHEANSTALK").empty(),
                "needs beanstalkd and a Pheanstalk that suits this Laravel");
    dotenv["RETRY_AFTER"] = "600";
    const Beanstalkd server(*this);
    begin_serving();
    check_depth(true);
    kill(hold("killed"), SIGKILL);
    AWAIT(started("killed") == 2);
    CHECK_FALSE(logged("cannot"));
}

TEST_CASE_FIXTURE(Driven, "Redis over TLS: depth, waking, patterns, renewal and hand-back") {
    const TlsRedis server(*this);
    depth = "tracking";
    check_all(payloads_have_a_time());
    CHECK(processes("drover: probe").empty());
}

TEST_CASE_FIXTURE(Driven, "Redis Sentinel: the same, after a failover") {
    SKIP_UNLESS(redis_clients().back() == "predis", "needs Predis");
    const Sentinel sentinel(*this);
    begin_serving();
    check_depth(false);
    sentinel.fail_over();
    redis.kill();
    php("app('redis')->purge('queues');");
    AWAIT(sentinel.replica.info("cmdstat_eval:calls=") > 0 && pool()["depth"] == "polling");
    check_renewal();
}

TEST_CASE_FIXTURE(Driven, "Redis Cluster with a prefix: the same, with no slot error") {
    SUBCASE("hash-tagged names") {
        name = "{default}";
        pattern = "{tenant-*}";
        tenant = "{tenant-7}";
    }
    if (contains(os::read_if_there(vendor() + "/laravel/framework/src/Illuminate/Queue/RedisQueue.php"),
                 "getQueueRedisKey")) {
        SUBCASE("names that Laravel tags") {}
    }
    const Cluster cluster(*this);
    check_all(payloads_have_a_time());
    CHECK(cluster.slot_errors() == 0);
}

TEST_CASE_FIXTURE(Driven, "each member of a failover connection is served, also while another is down") {
    SKIP_UNLESS(laravel_has("Queue/FailoverQueue"), "this Laravel has no failover driver");
    dotenv.insert({{"QUEUE_CONNECTION", "either"}, {"CACHE_STORE", "file"}});
    settings["queue.connections.either"] = {{"driver", "failover"},
                                            {"connections", {"redis", "database", "sync"}}};
    settings["queue.connections.database.queue"] = "spare";
    begin_serving();
    check_depth(false);
    CHECK(run_job({{"connection", "database"}})["queue"] == "spare");
    redis.kill();
    AWAIT(contains(problems(), "cannot use the connection `either`"));
    must({"scale", "shop/main", "4"});
    configure("main: {queues: [default, 'tenant-*'], workers: 4, sleep: 100ms, tries: 5}");
    must({"reload"});
    check_renewal();
    redis.start();
    php("app('redis')->purge();");
    run_job({{"connection", "redis"}});
    AWAIT(pool()["depth"] == "polling");
}

TEST_CASE_FIXTURE(Site, "a failover member that hangs does not stop the others") {
    SKIP_UNLESS(laravel_has("Queue/FailoverQueue") && dotenv["REDIS_CLIENT"] == "phpredis",
                "needs the failover driver and phpredis");
    dotenv.insert({{"QUEUE_CONNECTION", "either"}, {"CACHE_STORE", "file"}});
    settings["queue.connections.either"] = {{"driver", "failover"}, {"connections", {"redis", "database"}}};
    start("main: {workers: 1, sleep: 100ms}");
    kill(static_cast<int>(redis.info("process_id:")), SIGSTOP);
    AWAIT(pool()["depth"] == "unknown");
    run_job({{"connection", "database"}});
}

TEST_CASE_FIXTURE(Site, "on SQLite, a lock that outlasts busy_timeout fails no job") {
    dotenv["QUEUE_CONNECTION"] = "database";
    put(switch_to("one") + "/app/release.php",
        "<?php app('db')->getPdo()->exec('pragma busy_timeout = 200');");
    start("main: {workers: 1, sleep: 100ms}");
    dispatch({{"id", "job"}, {"delay", 2}});
    php("app('db')->getPdo()->exec('begin immediate');");
    AWAIT(queue()["waiting"] == 1 && queue()["oldest_wait_seconds"] >= 2 && contains(problems(), "locked"));
    php("app('db')->getPdo()->exec('commit');");
    finished("job");
    CHECK(entries("failed").empty());
}

TEST_CASE_FIXTURE(Site, "a pattern takes a name that another pool has on another connection") {
    dotenv["QUEUE_CONNECTION"] = "database";
    start("main: {}, rest: {connection: redis, queues: ['*']}");
    run_job({{"connection", "redis"}, {"queue", "default"}});
}

TEST_CASE_FIXTURE(Site, "on a database, a job that keeps killing its worker fails with the cause") {
    dotenv["QUEUE_CONNECTION"] = "database";
    start("main: {workers: 1, tries: 0, max_crashes: 2}");
    dispatch({{"id", "poison"}, {"do", "exit"}, {"with", 7}});
    AWAIT(failed_jobs().size() == 1);
    CHECK(started("poison") == 2);
    CHECK_HAS(failed_jobs()[0]["exception"].get<std::string>(),
              "2 times in a row. The last time: exited with status 7");
}

TEST_CASE_FIXTURE(Site, "on a database, renewal goes on through a deploy, an upgrade and a new master") {
    dotenv.insert({{"QUEUE_CONNECTION", "database"}, {"RETRY_AFTER", "5"}});
    start("main: {workers: 2, tries: 5, sleep: 100ms}");
    hold("long");
    switch_to("two");
    must({"restart"});
    must({"upgrade"});
    master->signal(SIGKILL);
    master->wait();
    start_master();
    AWAIT(os::now() > starts("long")[0]["at"].get<double>() + 8);
    open("long");
    CHECK(finished("long") == false);
    AWAIT(processes("drover: probe").size() == 1);
}

TEST_CASE_FIXTURE(Site, "a third-party driver scales from size(), and a probe that fails is replaced") {
    dotenv["QUEUE_CONNECTION"] = "files";
    app_keys = "php: [php, -d, memory_limit=-1]";
    start("main: {queues: [a, b], min_workers: 0, max_workers: 4, idle_timeout: 200ms, sleep: 200ms, poll: "
          "100ms}");
    dispatch({{"id", "job"}, {"queue", "a"}, {"count", 9}, {"do", "hold"}, {"with", "gate"}});
    AWAIT(started() == 4 && queue("a")["waiting"] == 5);
    open("gate");
    AWAIT(ended() == 9 && processes("queue:work").empty());
    const int first = probe_of(*this);
    std::string fault;
    SUBCASE("it dies") {
        kill(first, SIGKILL);
    }
    SUBCASE("it leaks") {
        open(fault = "leak");
    }
    SUBCASE("it hangs") {
        open(fault = "hang");
        AWAIT(contains(problems(), "has not answered"));
    }
    SUBCASE("its driver throws") {
        open(fault = "refuse");
        AWAIT(contains(problems(), "no entry to amqp://host"));
    }
    run_job({{"queue", "b"}});
    AWAIT(!is_alive(first));
    if (!fault.empty())
        std::filesystem::remove(shared(fault));
    AWAIT(pool()["depth"] == "polling" && processes("queue:work").empty());
    run_job({{"queue", "a"}});
    CHECK_FALSE(logged("hunter2"));
}

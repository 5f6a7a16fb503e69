// How each broker holds jobs.

#include <csignal>
#include <filesystem>

#include "support/holds.hpp"
#include "support/servers.hpp"

using namespace e2e;

namespace {

struct HoldingBroker : Site {
    std::string name = "default";

    /// Only the master's readings start a job, and a spent attempt would fail it.
    void serve() {
        app_keys = R"(jobs: {App\Jobs\Tagged*: {rate: 4/500ms, max_running: 2}})";
        start(fmt::format("main: {{queues: ['{}'], min_workers: 0, max_workers: 3, idle_timeout: 300ms, "
                          "sleep: 50, tries: 1}}",
                          name));
    }

    void check_pause(int count) {
        must({"pause", "--class", charge_class});
        dispatch(charges("held", count, {{"queue", name}}));
        dispatch(charges("late", 1, {{"queue", name}, {"delay", 1}}));
        run_job({{"queue", name}});
        AWAIT(held_jobs(app()) == count + 1 && processes("queue:work").empty());
        CHECK(queue(name)["held"] == count + 1);
        CHECK(queue(name)["waiting"] == 0);
        run_job({{"queue", name}});
        CHECK(started("held") + started("late") == 0);

        must({"scale", "shop", "0..1"});
        must({"resume", "--class", charge_class});
        AWAIT(ended("held") == count && ended("late") == 1);
        const Jobs runs = starts("held");
        REQUIRE(std::ssize(runs) == count);
        for (std::size_t i = 0; i < runs.size(); ++i) {
            REQUIRE(runs[i]["id"] == fmt::format("held-{}", i));
            REQUIRE(runs[i]["attempt"] == 1);
        }
        must({"reload"});
    }

    void check_limits() {
        dispatch({{"id", "limited"},
                  {"kind", "Tagged"},
                  {"count", 12},
                  {"queue", name},
                  {"do", "sleep"},
                  {"with", 0.05}});
        AWAIT(ended("limited") == 12);
        CHECK(started("limited") == 12);
        CHECK(most_within(starts("limited"), 0.5) <= 4);
        CHECK(most_at_once("limited") <= 2);
    }

    void check_holds(int count = 30) {
        serve();
        check_pause(count);
        check_limits();
        CHECK(failed_jobs().empty());
        CHECK_FALSE(logged("cannot"));
    }

    void use_each_kind_of_broker() {
        SUBCASE("Redis") {}
        SUBCASE("a database") {
            dotenv["QUEUE_CONNECTION"] = "database";
        }
    }
};

} // namespace

TEST_CASE_FIXTURE(HoldingBroker, "holds: on Redis a class waits, keeps its order and spends no attempt") {
    for (const auto& client : redis_clients()) {
        SUBCASE(client.c_str()) {
            dotenv["REDIS_CLIENT"] = client;
        }
    }
    check_holds(600);
}

TEST_CASE_FIXTURE(HoldingBroker, "holds: the same over TLS") {
    const TlsRedis server(*this);
    check_holds(300);
}

TEST_CASE_FIXTURE(HoldingBroker, "holds: the same with Sentinel") {
    SKIP_UNLESS(redis_clients().back() == "predis", "needs Predis");
    const Sentinel sentinel(*this);
    check_holds();
}

TEST_CASE_FIXTURE(HoldingBroker, "holds: the same on a cluster") {
    name = "{default}";
    const Cluster cluster(*this);
    check_holds();
    CHECK(cluster.slot_errors() == 0);
}

TEST_CASE_FIXTURE(HoldingBroker, "holds: the same on SQLite") {
    dotenv["QUEUE_CONNECTION"] = "database";
    check_holds();
}

TEST_CASE_FIXTURE(HoldingBroker, "holds: the same on MariaDB") {
    SKIP_UNLESS(is_installed("/usr/sbin/mariadbd") && php_has("pdo_mysql"), "needs MariaDB and pdo_mysql");
    const MariaDb server(*this);
    check_holds(300);
}

TEST_CASE_FIXTURE(HoldingBroker, "holds: the same on PostgreSQL") {
    SKIP_UNLESS(!Postgres::programs().empty() && php_has("pdo_pgsql"), "needs PostgreSQL and pdo_pgsql");
    Postgres server(*this);
    check_holds(300);
    server.stop(SIGQUIT);
}

TEST_CASE_FIXTURE(HoldingBroker, "holds: on SQS only a whole queue is held, and check and status say so") {
    SKIP_UNLESS(!variable("DROVER_TEST_MOTO").empty() && !variable("DROVER_TEST_AWS").empty(),
                "needs Moto and the AWS SDK");
    const Sqs server(*this, {"default", "other"});
    app_keys = "breaker: true";
    start("main: {queues: [{name: default, rate: 2/500ms}, other], workers: 2, poll: 200ms}");
    CHECK_HAS(must({"check", "--boot", "current"}),
              "shop/main: this connection cannot hold a single job class");
    CHECK_HAS(problems(), "cannot hold a single job class");
    CHECK(drover({"pause", "--class", charge_class}).status == 1);
    must({"pause", "--queue", "default"});
    dispatch(charges("held", 6));
    AWAIT(held_jobs(app()) == 6);
    run_job({{"queue", "other"}});
    CHECK(started("held") == 0);
    must({"resume", "--queue", "default"});
    AWAIT(ended("held") == 6);
    CHECK(most_within(starts("held"), 0.5) <= 2);
    CHECK(std::ranges::all_of(starts("held"), [](const Json& run) { return run["attempt"] == 1; }));
}

TEST_CASE_FIXTURE(HoldingBroker, "holds: the stock worker runs held jobs once Drover is gone") {
    use_each_kind_of_broker();
    serve();
    must({"pause", "--class", charge_class});
    dispatch(charges("held", 20));
    AWAIT(held_jobs(app()) == 20);
    must({"stop"});
    artisan({"queue:work", "--stop-when-empty", "--sleep=0", "--tries=1"});
    CHECK(ended("held") == 20);
    CHECK(started("held") == 20);
}

TEST_CASE_FIXTURE(HoldingBroker,
                  "holds: copies of one payload are all kept, and other jobs pass thousands of them") {
    use_each_kind_of_broker();
    serve();
    must({"pause", "--class", charge_class});
    dispatch({{"id", "delayed"}, {"delay", 3}});
    php(R"($queue = app('queue')->connection();
           $job = new ChargeTask('copy');
           $payload = (fn () => $this->createPayload($job, 'default'))->call($queue);
           app('db')->transaction(function () use ($queue, $payload) {
               for ($i = 0; $i < 4000; $i++) { $queue->pushRaw($payload, 'default'); }
           });)");
    run_job();
    AWAIT(held_jobs(app()) == 4000);
    finished("delayed");
    run_job();
    CHECK(php("return app('queue')->size();") >= 4000);
    CHECK(started("copy") == 0);
    must({"resume", "--class", charge_class});
    AWAIT(ended("copy") >= 50);
}

TEST_CASE_FIXTURE(HoldingBroker,
                  "holds: a held job that is taken and killed comes back, also past a full Redis") {
    use_each_kind_of_broker();
    serve();
    must({"pause", "--class", charge_class});
    dispatch(charges("held", 3, {{"do", "dieOnce"}, {"tries", 2}}));
    AWAIT(held_jobs(app()) == 3);
    redis.command({"CONFIG", "SET", "maxmemory", "1"});
    must({"resume", "--class", charge_class});
    AWAIT(ended("held") == 3);
    CHECK(started("held") == 6);
}

TEST_CASE_FIXTURE(HoldingBroker, "holds: names that one limit covers are paused each by itself") {
    use_each_kind_of_broker();
    app_keys = "jobs: {'*': {max_running: 1}}";
    start("main: {workers: 2}");
    dispatch({{"id", "blocker"}, {"do", "hold"}, {"with", "go"}});
    AWAIT(started("blocker") == 1);
    // The last two have the same hash on Redis.
    const Json names{"Письмо", "Платёж", "Письмо", "Sync invoice 1", "Charge card 7", "Job118", "Job122"};
    php(R"($queue = app('queue')->connection();
           foreach (json_decode(')" +
        names.dump() + R"(') as $i => $name) {
               $job = new Task("named-$i");
               $payload = json_decode((fn () => $this->createPayload($job, 'default'))->call($queue), true);
               $queue->pushRaw(json_encode(array_replace($payload, ['displayName' => $name])), 'default');
           })");
    AWAIT(held_jobs(app()) == 7);
    for (const char* paused : {"Платёж", "Sync invoice 1", "Job118"})
        must({"pause", "--class", paused});
    open("go");
    AWAIT(ended("named") == 4 && held_jobs(app()) == 3);
    for (const char* id : {"named-1", "named-3", "named-5"})
        CHECK(started(id) == 0);
    must({"resume", "--class", "*"});
    AWAIT(ended("named") == 7);
}

TEST_CASE_FIXTURE(HoldingBroker, "holds: a new master runs held jobs first, though no rule names them") {
    start("main: {workers: 1}");
    must({"pause", "--class", charge_class});
    dispatch(charges("old", 3));
    AWAIT(held_jobs(app()) == 3);
    CHECK(redis.number({"EVAL", "return #redis.call('keys', '*:notify')", "0"}) == 0);
    must({"stop"});
    master->wait();
    std::filesystem::remove_all(root + "/run/state");
    dispatch(charges("new", 3));
    start_master();
    AWAIT(ended() == 6);
    CHECK(starts("old").back()["at"] < starts("new").front()["at"]);
}

TEST_CASE_FIXTURE(HoldingBroker,
                  "holds: retries of bad jobs neither open a breaker nor keep good jobs waiting") {
    use_each_kind_of_broker();
    app_keys = "breaker: {failures: 3, retry: 2s, max_retry: 1m}";
    start("main: {workers: 1, tries: 4}");
    const Json bad{{"do", "throw"}, {"with", "declined"}};
    must({"pause"});
    for (int i = 0; i < 4; ++i) {
        dispatch(charges(fmt::format("scattered{}", i), 1, bad));
        dispatch(charges(fmt::format("good{}", i), 1));
    }
    must({"resume"});
    AWAIT(pool()["jobs"]["failed"] == 4);
    CHECK_FALSE(logged("the breaker holds"));

    must({"pause"});
    dispatch(charges("together", 3, bad));
    must({"resume"});
    AWAIT(logged("the breaker holds"));
    run_job({{"kind", "Charge"}});
    CHECK(started("together") < 12);
    must({"resume", "--class", charge_class});
    AWAIT(pool()["jobs"]["failed"] == 7);
}

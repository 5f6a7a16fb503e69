// doctor, init and import, on a real app.

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "os/files.hpp"
#include "support/site.hpp"

using namespace e2e;

namespace {

class Clinic : public Site {
public:
    explicit Clinic(const std::string& password = "") : Site({"--appendonly", "yes"}, password) {
        settings = healthy;
        // The first request creates the tables.
        failed_jobs();
        configure("main: {max_workers: 2}");
    }

    /// The checks that the doctor reports, in order of name, once the app has its new settings.
    std::string diagnosis() {
        write_dotenv(root + "/current");
        const auto result = drover({"doctor", "--json"});
        // A warning about the file may come first.
        report = result.text.substr(std::min(result.text.size(), result.text.find("{\n")));
        REQUIRE_MESSAGE(Json::accept(report), result.text);
        const Json findings = Json::parse(report).at("findings");
        Words checks;
        for (const Json& finding : findings)
            checks.push_back(finding.at("check"));
        std::ranges::sort(checks);
        CHECK(result.status == (contains(report, R"("severity": "error")") ? 1 : 0));
        return join(checks, " ");
    }

    /// Makes what the command prints the site's file, and returns its notes.
    std::string adopt(const Words& words) {
        put(root + "/drover.yaml", "socket: run/drover.sock\nstate_directory: run/state\n");
        Words command{"sh", "-c", R"(exec "$@" >>drover.yaml)", "sh", current_binary()};
        command.insert(command.end(), words.begin(), words.end());
        const auto result = run(command, root);
        REQUIRE_MESSAGE(result.status == 0, result.text);
        must({"check"});
        return result.text;
    }

    [[nodiscard]] std::string file() const { return os::read_if_there(root + "/drover.yaml"); }

    const Json healthy = {{"queue.connections.redis.migration_batch_size", 1000}};
    std::string report;
};

} // namespace

TEST_CASE("doctor finds nothing in a healthy app, and each fault of its Redis") {
    for (const auto& client : redis_clients()) {
        CAPTURE(client);
        Clinic site;
        site.dotenv["REDIS_CLIENT"] = client;
        site.dispatch({{"id", "served"}});
        CHECK(site.diagnosis() == "");

        site.dispatch({{"id", "waits"}, {"queue", "mail"}, {"count", 2}});
        site.dispatch({{"id", "later"}, {"queue", "slow"}, {"delay", 600}});
        site.redis.command({"CONFIG", "SET", "maxmemory-policy", "allkeys-lru"});
        site.settings["database.redis.cache.database"] = 0;
        // Another name for the same server.
        site.settings["database.redis.cache.host"] = "localhost";
        CHECK(site.diagnosis() == "cache-database eviction unserved-queue");
        CHECK_HAS(site.report, "no pool serves `mail` (2 jobs), `slow` (1 job)");

        site.redis.command({"ACL", "SETUSER", "default", "-info", "-scan"});
        site.settings = site.healthy;
        CHECK(site.diagnosis() == "unchecked unchecked");
    }
}

TEST_CASE("doctor finds a Redis that is full, takes no writes, evicts locks or saves nothing") {
    for (const auto& client : redis_clients()) {
        CAPTURE(client);
        Clinic site;
        site.dotenv["REDIS_CLIENT"] = client;
        site.redis.command({"CONFIG", "SET", "min-replicas-to-write", "1"});
        CHECK(site.diagnosis() == "redis-read-only");
        site.redis.command({"CONFIG", "SET", "min-replicas-to-write", "0", "appendonly", "no", "maxmemory",
                            "1", "maxmemory-policy", "volatile-lru"});
        CHECK(site.diagnosis() == "eviction persistence redis-full");
    }
}

TEST_CASE_FIXTURE(Clinic,
                  "doctor finds a low memory_limit, a missing batches table, and a mass of delayed jobs") {
    app_keys = "php: [php, -d, memory_limit=64M]";
    configure("main: {max_workers: 2}");
    settings = {{"queue.batching.table", "absent"}};
    redis.command({"EVAL", "for i = 1, 10001 do redis.call('zadd', KEYS[1], 4e9, i) end", "1",
                   "shop_queues:default:delayed"});
    CHECK(diagnosis() == "batches memory-limit migration");
    CHECK_HAS(report, "10001 jobs delayed");
}

TEST_CASE_FIXTURE(Clinic, "doctor finds each fault of the app's settings") {
    dispatch({{"id", "waits"}, {"connection", "database"}});
    dotenv["CACHE_STORE"] = "array";
    settings["queue.failed.table"] = "absent";
    configure("main: {timeout: 90, sleep: 90, stop_timeout: 5, memory: 1000G, max_workers: 1000}");
    CHECK(diagnosis() == "cache failed-jobs memory retry-after sleep stop-timeout unserved-queue");
    CHECK_HAS(report, "on `database`, no pool serves `default` (1 job)");
    CHECK_HAS(report, "the table `absent` does not exist");

    dotenv["QUEUE_CONNECTION"] = "sync";
    dotenv["CACHE_STORE"] = "file";
    settings = {{"queue.failed.driver", "null"}, {"cache.stores.file.path", "storage/framework/cache"}};
    configure("main: {max_workers: 1}, rows: {connection: database, max_workers: 1}, typo: {connection: "
              "rdis, max_workers: 1}");
    CHECK(diagnosis() == "cache connection failed-jobs sync");
    CHECK_HAS(report, "keeps its files inside the release");

    dotenv["QUEUE_CONNECTION"] = "database";
    settings = Json::object();
    configure("main: {max_workers: 1}");
    CHECK(diagnosis() == "");
    CHECK_HAS(must({"doctor", "shop"}), "found nothing wrong");
    CHECK(drover({"doctor", "shoe"}).status == 2);
}

TEST_CASE_FIXTURE(Clinic,
                  "doctor finds a SQLite file that is inside the release, or has no write-ahead log") {
    dotenv["QUEUE_CONNECTION"] = "database";
    CHECK(diagnosis() == "sqlite-journal");

    const std::string inside = root + "/current/database.sqlite";
    std::filesystem::copy_file(root + "/shared/database.sqlite", inside);
    REQUIRE(run({"php", "-r", "(new PDO('sqlite:' . $argv[1]))->exec('pragma journal_mode = wal');", inside},
                root)
                .status == 0);
    settings["database.connections.sqlite.database"] = inside;
    CHECK(diagnosis() == "sqlite-in-release");
    CHECK_HAS(report, "the waiting jobs in this one");

    dotenv["QUEUE_CONNECTION"] = "redis";
    CHECK(diagnosis() == "sqlite-in-release");
    CHECK_HAS(report, "the failed jobs in this one");
}

TEST_CASE_FIXTURE(Clinic, "doctor looks into the members of a failover connection") {
    SKIP_UNLESS(laravel_has("Queue/FailoverQueue"), "this Laravel has no failover driver");
    dispatch({{"id", "waits"}, {"connection", "database"}});
    dotenv["QUEUE_CONNECTION"] = "both";
    settings["queue.connections.both"] = {{"driver", "failover"},
                                          {"connections", {"redis", "database", "sync"}}};
    CHECK(diagnosis() == "sqlite-journal");
    settings["queue.connections.database.retry_after"] = 30;
    CHECK(diagnosis() == "retry-after sqlite-journal");
}

TEST_CASE_FIXTURE(Clinic, "doctor finds a serializer, and what PHP lacks") {
    SKIP_UNLESS(php_has("redis"), "this PHP has no phpredis");
    dotenv["REDIS_CLIENT"] = "phpredis";
    settings["database.redis.options.serializer"] = 1;
    app_keys = "php: [php, -d, opcache.enable=0, -d, disable_functions=pcntl_alarm]";
    configure("main: {max_workers: 2}");
    CHECK(diagnosis() == (forks() ? "opcache pcntl serializer" : "pcntl serializer"));
}

TEST_CASE_FIXTURE(Clinic, "doctor finds storage that the app's user cannot write") {
    NEEDS_ROOT();
    app_keys = "user: www-data";
    configure("main: {max_workers: 2}");
    CHECK(diagnosis() == "storage");
    CHECK_HAS(report, "www-data cannot write to storage\"");
    std::filesystem::permissions(root + "/current/storage", std::filesystem::perms::all);
    CHECK(diagnosis() == "");
}

TEST_CASE_FIXTURE(Clinic, "doctor tells another manager's workers from Drover's own") {
    start("main: {workers: 1}");
    const auto elsewhere = root + "/elsewhere";
    std::filesystem::rename(release("other"), elsewhere);
    const Child other_app({.argv = {"php", "artisan", "queue:work"}, .directory = elsewhere});
    AWAIT(processes("php artisan queue:work").contains(other_app.pid()));
    CHECK(diagnosis() == "");

    const Child foreign({.argv = {"php", release("old") + "/artisan", "queue:work"}});
    AWAIT(processes("old/artisan queue:work").contains(foreign.pid()));
    CHECK(diagnosis() == "foreign-workers");
    CHECK_HAS(report, fmt::format("queue:work (pid {}, under ", foreign.pid()));
}

TEST_CASE("doctor reports an app or a Redis that is down, without its secrets") {
    Clinic site("hunter2-of-redis");
    site.redis.kill();
    CHECK(site.diagnosis() == "cache connection");

    site.edit_in_place("throws",
                       "echo env('REDIS_PASSWORD'); throw new Exception('no ' . env('REDIS_PASSWORD'));");
    CHECK(site.diagnosis() == "boot");
    CHECK_HAS(site.report, "does not boot: no ***\"");
    const auto refused = site.drover({"init", "current"});
    CHECK(refused.status == 1);
    CHECK_HAS(refused.text, "no ***");
    CHECK_FALSE(contains(refused.text, "hunter2"));

    site.edit_in_place("hangs", "sleep(600);");
    site.app_keys = "boot_timeout: 500ms";
    site.configure("main: {max_workers: 2}");
    CHECK(site.diagnosis() == "boot");
    CHECK_HAS(site.report, "no answer within");
    CHECK(Site::processes("Inquiry::answer").empty());
}

TEST_CASE_FIXTURE(Clinic, "init writes a file that passes the doctor and runs the waiting jobs") {
    dispatch({{"id", "waits"}, {"queue", "mail"}});
    put(root + "/current/app/Report.php", "<?php dispatch($job)->onQueue('reports');");
    dotenv["RETRY_AFTER"] = "30";
    write_dotenv(root + "/current");
    adopt({"init", "releases/one"});
    CHECK_HAS(file(), "directory: " + root + "/current\n");
    CHECK_HAS(file(), "queues: [default, reports, mail]");
    CHECK(diagnosis() == "");
    start_master();
    finished("waits");

    CHECK(drover({"init", "shared"}).status == 2);
    CHECK(drover({"init", "current", "--php", "php0.1"}).status == 2);
}

TEST_CASE_FIXTURE(Clinic, "a file from Supervisor runs the same queues, in the same order") {
    put(root + "/worker.conf",
        "[program:main]\r\n"
        "command=sh -c \"cd %(here)s/current && php artisan queue:work --queue=high,low\"\r\n"
        "environment=FLAVOUR=\"-imported\"\r\n");
    CHECK_HAS(adopt({"import", "supervisor", "worker.conf"}), "note: main: unsafe: a stop killed its job");
    dispatch({{"id", "low"}, {"queue", "low"}});
    dispatch({{"id", "high"}, {"queue", "high"}});
    start_master();
    finished("low");
    CHECK(starts().at(0)["id"] == "high");
    CHECK(starts().at(0)["release"] == "one-imported");

    CHECK(drover({"import"}).status == 2);
    CHECK(drover({"import", "supervisor", "drover.yaml"}).status == 2);
}

TEST_CASE_FIXTURE(Clinic, "a file from Horizon follows its environments, and runs a job") {
    CHECK_HAS(drover({"import", "horizon", "current"}).text, "has no config/horizon.php");
    put(root + "/current/config/horizon.php", R"(<?php return [
        'memory_limit' => 64,
        'defaults' => ['main' => ['connection' => 'redis', 'queue' => ['default', 'mail'], 'balance' => 'auto',
                                  'maxProcesses' => 1, 'tries' => '2', 'backoff' => [1, 5], 'force' => false]],
        'environments' => [
            'prod*' => ['main' => ['queue' => ['high'], 'processes' => env('WORKERS', '3')]],
            '*' => ['main' => ['queue' => 'a,b', 'balance' => 'false', 'max_processes' => 4]],
        ],
    ];)");
    CHECK_HAS(adopt({"import", "horizon", "current", "--env", "staging"}),
              "came from .env, not from .env.staging");
    CHECK_HAS(file(), "balance: priority");
    CHECK_HAS(file(), "max_workers: 4\n        queues: [a, b]\n        max_wait: 60s\n        tries: 2\n     "
                      "   backoff: [1s, 5s]\n");

    const auto notes = adopt({"import", "horizon", "current"});
    CHECK_HAS(notes, "merges lists by position");
    CHECK_HAS(notes, "left out: memory_limit");
    start_master();
    CHECK(run_job({{"queue", "mail"}})["queue"] == "mail");
    CHECK(pool()["min_workers"] == 2);
    CHECK(pool()["max_workers"] == 3);
}

TEST_CASE_FIXTURE(Clinic, "a Horizon file without `defaults` gets the package's own") {
    put(root + "/current/config/horizon.php",
        "<?php return ['environments' => ['production' => ['supervisor-1' => ['maxProcesses' => 5]]]];");
    CHECK_HAS(adopt({"import", "horizon", "current"}), "those of Horizon's own file apply");
    CHECK_HAS(file(), "balance: auto");
    CHECK_HAS(file(), "tries: 1");
}

#include <filesystem>

#include "os/files.hpp"
#include "support/site.hpp"

using namespace e2e;

namespace {

void check_ordinary_workers(Site& site) {
    site.start("main: {workers: 2, nice: 7}");
    const int first = site.hold("first");
    const Json one = site.run_job({{"do", "inspect"}});
    site.hold("second");
    site.open("first");
    const Json two = site.run_job({{"do", "inspect"}});
    CHECK(two["pid"] == first);
    CHECK(one["result"]["random"] != two["result"]["random"]);
    CHECK(one["result"]["env"]["DROVER_WORKER"] != two["result"]["env"]["DROVER_WORKER"]);
    CHECK(two["result"]["nice"] == 7);
    CHECK(two["result"]["parent"] == site.master->pid());
    CHECK(two["result"]["cwd"] == site.root + "/releases/one");
    CHECK(two["result"]["argv"][1] == "queue:work");
    CHECK(two["result"]["opcache"] == forks());
    CHECK(site.pool()["workers"][0]["forked"] == forks());
    CHECK(Site::processes("queue:work") == site.pids());

    site.run_job({{"do", "print"}, {"with", "in two writes"}});
    const auto label = fmt::format("shop/main[{}]| ", first);
    AWAIT(site.logged("error_log in two writes\n"));
    CHECK(count_in(site.log(), "in two writes\n") == 3);
    CHECK(site.logged("App\\Jobs\\Task")); // Laravel's own lines, through the STDOUT constant
    CHECK(site.logged(label + "stderr in two writes\n"));
    CHECK(site.logged(label + "error_log in two writes\n"));
    const Json version =
        site.run_job({{"do", "shell"}, {"with", "echo from a child >&2; {php} artisan --version"}});
    CHECK_HAS(version["result"].get<std::string>(), "Laravel Framework");
    AWAIT(site.logged("from a child\n"));
}

} // namespace

TEST_CASE_FIXTURE(Site, "workers are ordinary processes, with labelled output") {
    check_ordinary_workers(*this);
    if (forks() && !php_has("ffi"))
        return; // their output is then a socket, which has no path
    run_job({{"do", "shell"}, {"with", "echo by its path >/dev/stderr"}});
    AWAIT(logged("by its path\n"));
}

TEST_CASE_FIXTURE(Site, "workers are ordinary processes on a PHP without FFI too") {
    app_keys = "php: [php, -d, ffi.enable=0]";
    check_ordinary_workers(*this);
}

TEST_CASE_FIXTURE(Site, "max_jobs replaces workers between jobs, and not all at once") {
    start("main: {workers: 4, max_jobs: 40}");
    dispatch({{"id", "a"}, {"count", 500}, {"do", "sleep"}, {"with", 0.02}});
    REQUIRE(eventually([&] { return ended() == 500; }, 90));
    std::map<int, int> jobs_of;
    for (const Json& job : starts())
        ++jobs_of[job["pid"]];
    std::set<int> counts;
    for (const auto& [pid, count] : jobs_of)
        counts.insert(count);
    CHECK(*counts.rbegin() <= 40);
    CHECK(counts.size() > 3);
    CHECK(started() == 500);
    CHECK(most_at_once() == 4);
    CHECK(pool()["exits"].size() == 1);
}

TEST_CASE_FIXTURE(Site, "max_time replaces a worker only once its successor is ready and its job is done") {
    start("main: {workers: 1, max_time: 1s}");
    const int old = hold("long");
    AWAIT(pids("standby").size() == 1);
    CHECK(is_alive(old));
    open("long");
    CHECK(finished("long") == false);
    CHECK(run_job()["pid"] != old);
    AWAIT(pool()["exits"].contains("max_time"));
}

TEST_CASE_FIXTURE(Site,
                  "a worker that keeps more than memory, on or off PHP's heap, is replaced after its job") {
    start("main: {workers: 1, memory: 64M}");
    for (const char* deed : {"keep", php_has("ffi") ? "keepNative" : "keep"}) {
        const Json greedy = run_job({{"do", deed}, {"with", 80}});
        CHECK(run_job()["pid"] != greedy["pid"]);
    }
    AWAIT(pool()["exits"] == Json{{"memory", 2}});
}

TEST_CASE_FIXTURE(Site,
                  "an app that cannot boot is retried ever more slowly, up to a cap, and resumes unaided") {
    switch_to("one", "if (!file_exists(config('app.shared') . '/mended')) throw new RuntimeException('the "
                     "vault is shut');");
    configure("main: {workers: 3}");
    dispatch({{"id", "waiting"}});
    start_master();
    AWAIT(contains(problems(), "the vault is shut"));
    CHECK(pool()["state"] == "failing");
    REQUIRE(eventually([&] { return logged("next try in 10s"); }, 60));
    CHECK(pool()["exits"]["boot_failed"] <= 12);
    open("mended");
    finished("waiting");
    AWAIT(pids().size() == 3 && problems() == "[]");
}

TEST_CASE_FIXTURE(Site, "a boot that never ends is killed, and refuses its release") {
    start("main: {workers: 1}");
    app_keys = "boot_timeout: 2s";
    configure("main: {workers: 1}");
    must({"reload"});
    switch_to("two", "pcntl_signal(SIGTERM, SIG_IGN); sleep(1000);");
    const auto refused = drover({"restart"});
    CHECK(refused.status == 1);
    CHECK_HAS(refused.text, "boot_timeout of 2s");
    CHECK(processes("queue:work").size() == 1);
    CHECK(run_job()["release"] == "one");
}

TEST_CASE_FIXTURE(Site, "retries, back-off and failures stay Laravel's, and are counted") {
    start("main: {workers: 1, tries: 2, backoff: 1}");
    dispatch({{"id", "bad"}, {"do", "throw"}, {"with", "card declined"}});
    AWAIT(failed_jobs().size() == 1);
    CHECK(started("bad") == 2);
    CHECK_HAS(failed_jobs()[0]["exception"].get<std::string>(), "card declined");
    run_job();
    AWAIT(pool()["jobs"] == Json{{"done", 1}, {"released", 1}, {"failed", 1}});
    CHECK(pool()["exits"].empty());
}

TEST_CASE("depth is read wherever the booted app says that Redis is") {
    Site site(
        {"--unixsocket", "redis.sock", "--user", "shop", "on", ">s3cret/pw", "~*", "+@all", "-@dangerous"},
        "m4ster-pw");
    const auto port = site.dotenv["REDIS_PORT"];
    SUBCASE("a password, a database and a prefix") {
        site.dotenv.insert({{"REDIS_DB", "3"}, {"REDIS_PREFIX", "a b:"}, {"REDIS_HOST", "localhost"}});
    }
    SUBCASE("a socket") {
        site.dotenv["REDIS_HOST"] = site.root + "/redis.sock";
        site.dotenv["REDIS_PORT"] = "0";
        for (const std::string name : {"default", "cache"}) {
            if (site.dotenv["REDIS_CLIENT"] == "predis")
                site.settings["database.redis." + name] = {
                    {"scheme", "unix"}, {"path", site.root + "/redis.sock"}, {"password", "m4ster-pw"}};
        }
    }
    SUBCASE("a URL") {
        site.dotenv["REDIS_URL"] = "redis://:m4ster-pw@127.0.0.1:" + port + "/5";
        site.dotenv["REDIS_PASSWORD"] = site.dotenv["REDIS_PORT"] = "1";
    }
    // Laravel 8 gives phpredis no user name.
    if (contains(run({"cat",
                      vendor() + "/laravel/framework/src/Illuminate/Redis/Connectors/PhpRedisConnector.php"})
                     .text,
                 "'username'")) {
        SUBCASE("an ACL user") {
            site.dotenv["REDIS_USERNAME"] = "shop";
            site.dotenv["REDIS_PASSWORD"] = "s3cret/pw";
        }
    }
    if (redis_clients().back() == "predis") {
        SUBCASE("Predis") {
            site.dotenv["REDIS_CLIENT"] = "predis";
            site.dotenv["REDIS_DB"] = "2";
        }
    }
    site.start("main: {min_workers: 0, idle_timeout: 100ms}");
    AWAIT(site.pool()["workers"].empty());
    site.must({"pause"});
    site.dispatch({{"id", "a"}, {"count", 3}});
    AWAIT(site.pool()["queues"][0]["waiting"] == 3);
    site.must({"resume"});
    AWAIT(site.ended() == 3);
    for (const char* secret : {"s3cret", "m4ster"}) {
        CHECK_FALSE(site.logged(secret));
        CHECK_FALSE(contains(site.status().dump(), secret));
    }
}

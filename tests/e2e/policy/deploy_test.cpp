#include <csignal>
#include <filesystem>

#include "os/clock.hpp"
#include "support/site.hpp"

using namespace e2e;

namespace {

const char* const syntax_error = "this is not PHP";

bool share_none(const std::set<int>& some, const std::set<int>& others) {
    return std::ranges::none_of(some, [&](int pid) { return others.contains(pid); });
}

} // namespace

TEST_CASE_FIXTURE(Site, "after restart every job runs the new release and its .env") {
    start("main: {workers: 3}");
    stream({{"id", "flow"}, {"count", 100'000}, {"every", 0.005}, {"do", "sleep"}, {"with", 0.005}});
    AWAIT(ended() > 10);
    dotenv["FLAVOUR"] = "+env";
    switch_to("two");
    CHECK_HAS(must({"restart"}), "now runs " + root + "/releases/two");
    const double returned = os::now();
    const long so_far = ended();
    AWAIT(ended() > so_far + 50);
    for (const Json& job : starts()) {
        if (job["at"] > returned)
            CHECK(job["release"] == "two+env");
    }
    CHECK(most_at_once() <= 3);
}

TEST_CASE_FIXTURE(
    Site, "a deploy in place leaves no stale code, even with the timestamp kept and the array cache") {
    dotenv["CACHE_STORE"] = "array";
    app_keys = "php: [php, -d, opcache.validate_timestamps=0]";
    start("main: {workers: 2}");
    const auto old = pids();
    CHECK(run_job()["release"] == "one");
    edit_in_place("two");
    must({"restart"});
    CHECK(run_job()["release"] == "two");
    AWAIT(pids().size() == 2);
    CHECK(share_none(pids(), old));
}

TEST_CASE_FIXTURE(Site, "scaling down and deploying disturb neither a sleep nor a socket read") {
    start("main: {workers: 4}");
    dispatch({{"id", "sleeper"}, {"do", "sleep"}, {"with", 4}});
    hold("reader", {{"do", "read"}, {"with", "letters"}});
    AWAIT(started() == 2);
    must({"scale", "shop/main", "1"});
    switch_to("two");
    must({"restart"});
    CHECK(finished("sleeper") >= 4);
    redis.command({"RPUSH", "letters", "a"});
    CHECK(finished("reader") == "*2");
}

TEST_CASE_FIXTURE(Site, "short jobs keep flowing through a deploy while a long one runs") {
    start("main: {workers: 3}");
    hold("long");
    stream({{"id", "short"}, {"count", 100'000}, {"every", 0.1}});
    AWAIT(ended("short") >= 2);
    // The new release boots only once more short jobs have run, which must be the old workers' doing.
    switch_to("two", "while (!file_exists(config('app.shared') . '/may-boot')) usleep(10000);");
    const auto restart = begin({"restart"});
    AWAIT(app()["deploying"] == true);
    const long before = ended("short");
    AWAIT(ended("short") >= before + 5);
    CHECK_FALSE(restart->has_exited());
    open("may-boot");
    CHECK(restart->wait() == 0);
    CHECK_HAS(restart->text(), "still finishing");
    AWAIT(starts("short").back()["release"] == "two");
    open("long");
    CHECK(finished("long") == false);
}

TEST_CASE_FIXTURE(Site, "with block_for 0 old workers leave at once and take no further job") {
    dotenv["BLOCK_FOR"] = "0";
    start("main: {workers: 2}");
    const auto old = pids();
    run_job();
    switch_to("two");
    must({"restart", "--wait-drained"});
    CHECK(std::ranges::none_of(old, is_alive));
    CHECK(pool()["exits"] == Json{{"deploy", 2}});
    CHECK(run_job()["release"] == "two");
}

TEST_CASE_FIXTURE(Site, "a refused release's error comes without its colours") {
    start("main: {workers: 1}");
    switch_to("two", R"(echo "\e[2m+3 vendor frames\e[22m\n"; exit(1);)");
    for (const Words& command : {Words{"restart"}, Words{"check", "--boot", "current"}, Words{"status"}}) {
        const auto text = drover(command).text;
        CHECK_HAS(text, "+3 vendor frames");
        CHECK_MESSAGE(!contains(text, "[22m"), text);
    }
}

TEST_CASE_FIXTURE(Site, "a release with a syntax error is refused, by restart and by queue:restart") {
    start("main: {workers: 2}");
    const auto old = pids();
    switch_to("two", syntax_error);
    const auto refused = drover({"restart"});
    CHECK(refused.status == 1);
    CHECK_HAS(refused.text, "syntax error");
    CHECK_HAS(refused.text, "release.php");
    CHECK_HAS(must({"status"}), "syntax error");
    artisan({"queue:restart"});
    AWAIT(logged("generation 3 is refused"));
    CHECK(pids() == old);
    CHECK(run_job()["release"] == "one");
    CHECK(must({"releases"}) == root + "/releases/one\n" + root + "/releases/two\n");
    // The old release is still there to grow from.
    must({"scale", "shop", "3"});
    switch_to("three");
    must({"restart"});
    CHECK(run_job()["release"] == "three");
    CHECK(app()["refused"].is_null());
}

TEST_CASE_FIXTURE(Site,
                  "after a broken deploy in place, old workers are not retired for age, count or idleness") {
    start("main: {min_workers: 1, max_workers: 2, max_jobs: 20, max_time: 5s, idle_timeout: 3s}");
    dispatch({{"id", "grow"}, {"count", 2}, {"do", "hold"}, {"with", "grow"}});
    AWAIT(started() == 2);
    const auto old = pids();
    edit_in_place("two", syntax_error);
    CHECK(drover({"restart"}).status == 1);
    open("grow");
    dispatch({{"id", "many"}, {"count", 60}});
    AWAIT(ended("many") == 60);
    AWAIT(pool()["workers"][0]["age_seconds"] > 6);
    CHECK(pids() == old);
    edit_in_place("three");
    must({"restart"});
    CHECK(run_job()["release"] == "three");
}

TEST_CASE_FIXTURE(Site, "queue:restart, SIGUSR2 and follow_symlink each roll out a release") {
    start("main: {workers: 2, sleep: 300ms}");
    const auto runs = [&](const char* name) {
        return app()["release"] == root + "/releases/" + name &&
               must({"releases"}) == root + "/releases/" + name + "\n";
    };
    switch_to("two");
    artisan({"queue:restart"});
    AWAIT(runs("two"));
    CHECK(run_job()["release"] == "two");
    switch_to("three");
    master->signal(SIGUSR2);
    AWAIT(runs("three"));
    app_keys = "follow_symlink: true";
    configure("main: {workers: 2, sleep: 300ms}");
    must({"reload"});
    switch_to("broken", syntax_error);
    AWAIT(!app()["refused"].is_null());
    REQUIRE(run({"ln", "-sfn", "releases/three", "current"}, root).status == 0);
    AWAIT(app()["refused"].is_null());
    switch_to("four");
    AWAIT(runs("four"));
    CHECK(run_job()["release"] == "four");
    CHECK(app()["generation"] == 5);
    CHECK_FALSE(pool()["exits"].contains("quit"));
}

TEST_CASE_FIXTURE(Site,
                  "a pool of one stays serial through a deploy, and restart does not wait for its job") {
    start("main: {workers: 1}");
    hold("old");
    dispatch({{"id", "next"}});
    const auto two = switch_to("two");
    must({"restart"});
    CHECK(must({"releases"}) == root + "/releases/one\n" + two + "\n");
    const auto drained = begin({"restart", "--wait-drained"});
    AWAIT(app()["generation"] == 3 && pids("standby").size() == 1);
    CHECK_FALSE(drained->has_exited());
    CHECK(started("next") == 0);
    open("old");
    CHECK(drained->wait() == 0);
    finished("next");
    CHECK(most_at_once() == 1);
    CHECK(must({"releases"}) == two + "\n");
}

TEST_CASE_FIXTURE(Site, "a pool at zero proves the release, and follows it to another Redis") {
    start("main: {min_workers: 0, idle_timeout: 100ms}");
    AWAIT(pool()["workers"].empty());
    switch_to("broken", syntax_error);
    CHECK(drover({"restart"}).status == 1);
    dotenv["REDIS_PREFIX"] = "moved_";
    switch_to("two");
    must({"restart"});
    AWAIT(pool()["workers"].empty());
    dispatch({{"id", "moved"}});
    redis.command({"RENAME", "shop_queues:default", "moved_queues:default"});
    finished("moved");
}

TEST_CASE_FIXTURE(Site, "overlapping restarts merge") {
    start("main: {workers: 2}");
    switch_to("two", "while (!file_exists(config('app.shared') . '/may-boot')) usleep(10000);");
    std::vector<std::unique_ptr<Child>> restarts;
    restarts.push_back(begin({"restart"}));
    AWAIT(app()["deploying"] == true);
    switch_to("three");
    for (int i = 0; i < 12; ++i)
        restarts.push_back(begin({"restart"}));
    AWAIT(std::ranges::all_of(restarts, [](const auto& restart) { return awaits_answer(restart->pid()); }));
    // The master takes calls in order, so it has all of them once it has answered a later one.
    CHECK(app()["deploying"] == true);
    open("may-boot");
    for (const auto& restart : restarts)
        CHECK(restart->wait() == 0);
    CHECK(app()["generation"] <= 4);
    CHECK(run_job()["release"] == "three");
}

TEST_CASE_FIXTURE(Site, "check --boot proves a release before it is live, and runs no job") {
    configure("main: {}");
    dispatch({{"id", "waiting"}});
    CHECK_HAS(must({"check", "--boot", release("two")}), "boots");
    const auto refused = drover({"check", "--boot", release("broken", syntax_error)});
    CHECK(refused.status == 1);
    CHECK_HAS(refused.text, "syntax error");
    CHECK(started() == 0);
    CHECK(processes("queue:work").empty());
}

TEST_CASE_FIXTURE(Site, "in maintenance mode the pool neither grows nor churns, and can be deployed") {
    start("main: {min_workers: 1, max_workers: 8, sleep: 200ms, idle_timeout: 500ms}");
    artisan({"down"});
    dispatch({{"id", "held"}, {"count", 20}});
    AWAIT(contains(problems(), "maintenance mode") && pool()["workers"].size() == 1);
    edit_in_place("two");
    must({"restart"});
    CHECK(started() == 0);
    artisan({"up"});
    AWAIT(ended() == 20);
    CHECK(starts()[0]["release"] == "two");
}

TEST_CASE_FIXTURE(Site, "50 deploys under load and then a stop: each job runs once, and nothing survives") {
    start("main: {min_workers: 1, max_workers: 3}");
    std::size_t most_workers = 0;
    for (int deploy = 0; deploy < 50; ++deploy) {
        dispatch({{"id", fmt::format("load{}", deploy)},
                  {"count", 12},
                  {"do", "sleep"},
                  {"with", 0.01 * (deploy % 7)}});
        // Some wait for the one before, and some overlap it.
        if (deploy % 3 == 0)
            must({"restart"});
        else
            master->signal(SIGUSR2);
        const long so_far = ended();
        AWAIT(most_workers = std::max(most_workers, processes("queue:work").size()),
              ended() >= std::min(so_far + deploy * 5 % 12, 12L * (deploy + 1)));
    }
    AWAIT(ended() == 600);
    must({"stop"});
    CHECK(master->wait() == 0);
    CHECK(started() == 600);
    CHECK(most_at_once() <= 3);
    CHECK(most_workers <= 12);
    CHECK(processes("queue:work").empty());
    CHECK(processes("template").empty());
}

TEST_CASE_FIXTURE(Site, "a queue:restart that no worker was there to see holds for the next jobs") {
    start("main: {min_workers: 0, idle_timeout: 100ms}");
    bool prune = false;
    SUBCASE("at zero") {}
    SUBCASE("with the old release pruned") {
        prune = true;
    }
    SUBCASE("paused since the master's start") {
        must({"pause"});
        must({"stop"});
        CHECK(master->wait() == 0);
        start_master();
        AWAIT(status()["uptime_seconds"] > 1);
    }
    AWAIT(pool()["workers"].empty());
    switch_to("two");
    artisan({"queue:restart"});
    if (prune)
        std::filesystem::remove_all(root + "/releases/one");
    dispatch({{"id", "burst"}, {"count", 8}, {"do", "sleep"}, {"with", 0.1}});
    must({"resume"});
    AWAIT(ended() == 8);
    for (const Json& job : starts())
        CHECK(job["release"] == "two");
}

TEST_CASE_FIXTURE(Site,
                  "a deploy in place that was refused for a passing reason goes through once it boots") {
    start("main: {workers: 2}");
    const auto old = pids();
    edit_in_place("two", "if (!file_exists(config('app.shared') . '/mended')) exit(1);");
    CHECK(drover({"restart"}).status == 1);
    open("mended");
    AWAIT(std::ranges::none_of(old, is_alive));
    CHECK(run_job()["release"] == "two");
}

TEST_CASE_FIXTURE(Site, "a reload can move an app to another user") {
    NEEDS_ROOT();
    start("main: {workers: 1}");
    app_keys = "user: www-data";
    configure("main: {workers: 1}");
    must({"reload"});
    CHECK(run_job({{"do", "inspect"}})["result"]["uid"] != 0);
}

TEST_CASE_FIXTURE(Site, "a master that started on a broken release follows the link to a good one") {
    switch_to("one", syntax_error);
    configure("main: {}");
    start_master();
    AWAIT(pool()["state"] == "failing");
    switch_to("two");
    CHECK(run_job()["release"] == "two");
}

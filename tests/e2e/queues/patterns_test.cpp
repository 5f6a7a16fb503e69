#include "support/site.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(Site, "200 tenant queues appear, one with 10,000 jobs: all are served, within the caps") {
    start("main: {queues: [{name: 'tenant-*', max_workers: 2}], min_workers: 0, max_workers: 10, "
          "idle_timeout: 500ms}");
    dispatch({{"id", "big"}, {"queue", "tenant-big"}, {"count", 2}, {"do", "hold"}, {"with", "big"}});
    dispatch({{"queue", "tenant-big"}, {"count", 9'996}});
    dispatch({{"id", "big-last"}, {"queue", "tenant-big"}, {"count", 2}});
    for (int tenant = 0; tenant < 199; ++tenant)
        dispatch({{"id", fmt::format("small-{}", tenant)},
                  {"queue", fmt::format("tenant-{}", tenant)},
                  {"do", "hold"},
                  {"with", "small"}});
    AWAIT(started() == 10);
    open("small");
    AWAIT(ended("small") == 199 && started("big") == 2);
    AWAIT(pool()["queues"].size() == 2 && pids().size() == 2);
    CHECK(queue("tenant-big")["waiting"] == 9'998);
    open("big");
    REQUIRE(eventually([&] { return ended("big") == 4; }, 120));
    CHECK(most_at_once("big") == 2);
    CHECK(most_at_once() == 10);
    AWAIT(pool()["queues"].size() == 1 && processes("queue:work").empty());
    CHECK(pool()["jobs"]["done"] == 10'199);
    CHECK(redis.info("cmdstat_keys:calls=") == 0);
}

TEST_CASE(
    "a pattern finds queues from before the start and with only delayed jobs, and leaves others alone") {
    Words options;
    SUBCASE("with tracking") {}
    SUBCASE("without") {
        options = {"--rename-command", "CLIENT", ""};
    }
    Site site(options);
    site.redis.command({"EVAL", "for i = 1, 20000 do redis.call('set', 'other:' .. i, 1) end", "0"});
    site.redis.command({"SET", "shop_queues:tenant-lookalike", "text"});
    site.dispatch({{"id", "before"}, {"queue", "tenant-[é]:x"}});
    site.dispatch({{"id", "stranger"}, {"queue", "guest-1"}});
    site.dispatch({{"id", "vip"}, {"queue", "tenant-vip"}});
    site.start("main: {queues: ['tenant-*'], sleep: 50}, vip: {queues: [tenant-vip], workers: 0}");
    site.finished("before");
    site.run_job({{"queue", "tenant-new"}, {"delay", 2}});
    CHECK(site.problems() == "[]");
    CHECK(site.started("stranger") + site.started("vip") == 0);
    site.configure("main: {queues: ['tenant-*', '*-1'], sleep: 50}");
    site.must({"reload"});
    site.finished("stranger");
    site.finished("vip");
}

TEST_CASE_FIXTURE(Site, "queue:pause shows in status, and causes neither growth nor churn") {
    SKIP_UNLESS(laravel_has("Queue/Console/PauseCommand"), "this Laravel has no queue:pause");
    start("main: {queues: [a, b, c], min_workers: 1, max_workers: 8, sleep: 200ms, idle_timeout: 200ms}");
    const auto workers = pids();
    for (const std::string name : {"a", "b"}) {
        artisan({"queue:pause", "redis:" + name});
        AWAIT(queue(name)["paused"] == true);
        dispatch({{"id", "held-" + name}, {"queue", name}, {"count", 20}});
    }
    AWAIT(queue("b")["waiting"] == 20);
    const double age = pool()["workers"][0]["age_seconds"];
    AWAIT(pool()["workers"][0]["age_seconds"] > age + 1.5);
    CHECK(processes("queue:work") == workers);
    CHECK(pool()["exits"].empty());
    CHECK_HAS(must({"status"}), "a (queue:pause)");
    hold("other", {{"queue", "c"}});
    CHECK(started("held") == 0);
    artisan({"queue:resume", "redis:a"});
    AWAIT(ended("held-a") == 20);
    CHECK(started("held-b") == 0);
}

TEST_CASE_FIXTURE(Site, "with force, a pool works through maintenance mode while another shows it") {
    start("main: {workers: 1, force: true}, other: {queues: [other], sleep: 100ms}");
    artisan({"down"});
    AWAIT(pool("other")["maintenance"] == true);
    dispatch({{"id", "held"}, {"queue", "other"}});
    run_job();
    CHECK(pool()["maintenance"] == false);
    CHECK(started("held") == 0);
    artisan({"up"});
    finished("held");
}

#include <algorithm>

#include "support/site.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(Site, "a range of 1 to 100 starts one worker for an empty queue") {
    start("main: {min_workers: 1, max_workers: 100}");
    const auto first = pids();
    CHECK(first.size() == 1);
    CHECK(first.contains(run_job()["pid"]));
    CHECK(processes("queue:work") == first);
    CHECK(pool()["exits"].empty());
}

TEST_CASE_FIXTURE(Site, "a shrinking pool keeps the worker whose job outlasts the pool's timeout") {
    start("main: {min_workers: 0, max_workers: 4, idle_timeout: 500ms, timeout: 1, kill_grace: 100ms}");
    const int busy = hold("long", {{"timeout", 60}});
    dispatch({{"id", "burst"}, {"count", 3}, {"do", "hold"}, {"with", "burst"}, {"timeout", 60}});
    AWAIT(started("burst") == 3);
    open("burst");
    AWAIT(pool()["workers"].size() == 1 && pool()["workers"][0]["job"]["seconds"] > 2);
    CHECK(pids() == std::set{busy});
    open("long");
    CHECK(finished("long") == false);
}

TEST_CASE_FIXTURE(Site, "a heavy queue takes most slots from a light one, which keeps moving") {
    start("main: {queues: [{name: high, weight: 9}, low], max_workers: 10}");
    dispatch({{"id", "low"}, {"queue", "low"}, {"count", 1000}, {"do", "sleep"}, {"with", 0.2}});
    AWAIT(pool()["queues"][1]["workers"] == 10);
    dispatch({{"id", "high"}, {"queue", "high"}, {"count", 100}, {"do", "hold"}, {"with", "high"}});
    AWAIT(started("high") == 9);
    const long low_so_far = ended("low");
    AWAIT(ended("low") >= low_so_far + 3);
    CHECK(started("high") == 9);
    open("high");
    AWAIT(ended("high") == 100);
    CHECK(ended("low") < 1000);
    CHECK(most_at_once() == 10);
}

TEST_CASE_FIXTURE(Site, "priority serves the list in order") {
    start("main: {queues: 'high,low', balance: priority, workers: 1}");
    hold("first", {{"queue", "low"}});
    dispatch({{"id", "low"}, {"queue", "low"}, {"count", 3}});
    dispatch({{"id", "high"}, {"queue", "high"}, {"count", 3}});
    open("first");
    AWAIT(ended() == 7);
    Words order;
    for (const Json& job : starts())
        order.push_back(job["id"]);
    CHECK(order == Words{"first", "high-0", "high-1", "high-2", "low-0", "low-1", "low-2"});
}

TEST_CASE_FIXTURE(Site, "simple splits its workers evenly, whatever waits") {
    start("main: {queues: [a, b], balance: simple, max_workers: 4}");
    dispatch({{"id", "a"}, {"queue", "a"}, {"count", 8}, {"do", "sleep"}, {"with", 0.2}});
    AWAIT(pids().size() == 4);
    AWAIT(ended("a") == 8);
    const long before = started();
    dispatch({{"id", "more"}, {"queue", "a"}, {"count", 8}, {"do", "sleep"}, {"with", 0.2}});
    AWAIT(ended() == before + 8);
    CHECK(most_at_once("more") == 2);
}

TEST_CASE_FIXTURE(Site, "a queue's and the host's max_workers bound the jobs that run at once") {
    top_keys = "max_workers: 4";
    start("main: {queues: [{name: a, max_workers: 1}, b], min_workers: 0}, other: {queues: [c], min_workers: "
          "0}");
    for (const char* queue : {"a", "b", "c"})
        dispatch({{"id", queue}, {"queue", queue}, {"count", 12}, {"do", "sleep"}, {"with", 0.2}});
    AWAIT(ended() == 36);
    CHECK(most_at_once("a") == 1);
    CHECK(most_at_once() == 4);
}

TEST_CASE_FIXTURE(Site, "nine queues at zero: a pushed and a delayed job each bring a worker back") {
    start("main: {queues: [a, b, c, d, e, f, g, h, i], min_workers: 0, idle_timeout: 200ms, sleep: 50}");
    AWAIT(processes("queue:work").empty());
    CHECK(run_job({{"queue", "e"}})["queue"] == "e");
    AWAIT(processes("queue:work").empty());
    const Json delayed = run_job({{"queue", "i"}, {"delay", 2}});
    CHECK(delayed["at"].get<double>() - delayed["dispatched"].get<double>() > 0.9);
    AWAIT(processes("queue:work").empty());
}

TEST_CASE_FIXTURE(Site, "an expired reservation brings a worker back") {
    start("main: {min_workers: 0, idle_timeout: 100ms}");
    must({"pause"});
    dispatch({{"id", "abandoned"}});
    const auto payload = redis.command({"LPOP", "shop_queues:default"});
    redis.command({"ZADD", "shop_queues:default:reserved", std::to_string(time(nullptr) + 2), payload});
    must({"resume"});
    finished("abandoned");
}

TEST_CASE_FIXTURE(Site, "1,000 slow jobs take a pool with no history from 1 to 50") {
    start("main: {min_workers: 1, max_workers: 50}");
    dispatch({{"id", "slow"}, {"count", 1000}, {"do", "hold"}, {"with", "gate"}});
    REQUIRE(eventually([&] { return started() == 50; }, 90));
    open("gate");
    AWAIT(ended() == 1000);
    CHECK(most_at_once() == 50);
    CHECK(started() == 1000);
}

TEST_CASE_FIXTURE(Site, "as many sleeping workers are woken as there are jobs") {
    start("main: {workers: 4, sleep: 50, timeout: 0}");
    AWAIT(pool()["depth"] == "tracking");
    dispatch({{"id", "a"}, {"count", 3}, {"do", "hold"}, {"with", "gate"}});
    AWAIT(started() == 3);
    AWAIT(pids("idle").size() == 1);
    run_job();
    open("gate");
    AWAIT(ended("a") == 3);
    for (const Json& job : entries("end", "a"))
        CHECK(job["result"] == false);
    CHECK(redis.info("cmdstat_config|set:calls=") == 0);
}

TEST_CASE("sleeping workers are woken by polling where the server refuses tracking") {
    Site site({"--rename-command", "CLIENT", ""});
    site.start("main: {workers: 1, sleep: 50, timeout: 0}");
    site.run_job();
    site.run_job();
    CHECK(site.pool()["depth"] == "polling");
    CHECK(site.problems() == "[]");
}

TEST_CASE_FIXTURE(Site, "a sleep longer than the timeout does not kill an idle worker") {
    start("main: {workers: 1, sleep: 50, timeout: 1}");
    const auto first = pids();
    run_job();
    AWAIT(pool()["workers"][0]["age_seconds"] > 3);
    CHECK(first.contains(run_job()["pid"]));
}

TEST_CASE_FIXTURE(Site, "many large jobs leave the memory of Redis and of the master where it was") {
    SKIP_UNLESS(!is_sanitized(), "the sanitizer holds freed memory back");
    start("main: {workers: 2}");
    const auto pass = [&](long count) {
        for (long sent = 0; sent < count; sent += 2000) {
            const long done = pool()["jobs"]["done"];
            dispatch({{"id", "big"}, {"count", 2000}, {"bytes", 10'000}});
            REQUIRE(eventually([&] { return pool()["jobs"]["done"] == done + 2000; }, 120));
        }
    };
    pass(2000);
    const long redis_before = redis.info("\nused_memory:");
    const long master_before = figure_of(master->pid(), "RssAnon:");
    const long count = std::stol(variable("DROVER_TEST_JOBS", "10000"));
    pass(count);
    CHECK(ended() == 2000 + count);
    CHECK(redis.command({"DBSIZE"}) == "0");
    CHECK(redis.info("\nused_memory:") < redis_before + 500'000);
    CHECK(figure_of(master->pid(), "RssAnon:") < master_before + 512);
}

// Rates, max_running and pauses. The modelled world itself checks at each start that none is passed.

#include <algorithm>

#include <doctest/doctest.h>

#include "policy/holds/allowance.hpp"
#include "policy/holds/list.hpp"
#include "policy/holds/pauses.hpp"
#include "policy/simulation/world.hpp"

using namespace drover;
using namespace drover::test;

namespace {

struct WithLimits : World {
    config::Config file = host_of({pool_of("a,b", 1, 8)});

    void start(std::vector<config::JobRule> rules) {
        file.apps[0].jobs = std::move(rules);
        load(file);
        run(1);
    }

    [[nodiscard]] bool started_in_order(const std::string& job_class) const {
        auto jobs = started;
        std::erase_if(jobs, [&](const ModelJob& job) { return job.job_class != job_class; });
        return std::ranges::is_sorted(jobs, {}, &ModelJob::number);
    }
};

} // namespace

TEST_CASE_FIXTURE(
    WithLimits,
    "rate: a backlog runs in order at 95% of the rate, through a deploy, a reload and an upgrade") {
    Seconds length = 0.005;
    SUBCASE("of a class") {
        start({{.pattern = "Sync", .rate = {10, 1}}});
    }
    SUBCASE("of a class with slower jobs") {
        length = 0.4;
        start({{.pattern = "Sync", .rate = {10, 1}}});
    }
    SUBCASE("that is spread, with jobs that one worker cannot keep up with") {
        length = 0.15;
        latency = 0.0002;
        start({{.pattern = "Sync", .rate = {1, 0.1}}});
    }
    SUBCASE("of a queue") {
        file.apps[0].pools[0].queues[0].rate = {10, 1};
        start({});
    }
    push_class("Sync", 1000, length);
    run(10);
    deploy("/v2");
    run(10);
    file.apps[0].pools[0].max_jobs = 500;
    load(file);
    run(10);
    upgrade();
    run(30);
    CHECK(upgrades == 1);
    CHECK(starts_of("Sync") >= 570);
    CHECK(started_in_order("Sync"));
}

TEST_CASE_FIXTURE(WithLimits,
                  "rate: the classes of a pattern share one allowance evenly, and others flow past") {
    start({{.pattern = "Mail*", .rate = {6, 1}}});
    push_class("MailA", 500, 0.01);
    push_class("MailB", 500, 0.01, "b");
    push_class("Other", 200, 0.01);
    run(20);
    CHECK(starts_of("Other") == 200);
    CHECK(starts_of("MailA") >= 45);
    CHECK(starts_of("MailB") >= 45);
}

TEST_CASE_FIXTURE(WithLimits, "max_running: it is reached, and the jobs behind it start no workers") {
    start({{.pattern = "Report", .max_running = 2}});
    push_class("Report", 100, 1);
    run(40);
    CHECK(finished >= 76);
    CHECK(workers().size() <= 3);
    const auto holds = policy::list_holds(app(), now, now);
    REQUIRE(holds.size() == 1);
    CHECK(holds[0].jobs == held());
}

TEST_CASE_FIXTURE(WithLimits, "max_running: it is reached with jobs that are shorter than a boot") {
    start({{.pattern = "Report", .max_running = 4}});
    push_class("Report", 2000, 0.05);
    run(3);
    CHECK(run_until([&] { return running() == 4; }, 1));
}

TEST_CASE_FIXTURE(WithLimits,
                  "pause: a class waits without a worker, and then runs in order beside the others") {
    file.apps[0].pools[0].min_workers = 0;
    file.apps[0].pools[0].idle_timeout = 1;
    start({});
    hold({.job_class = "Charge"});
    run(5);
    const auto boots_before = boots.size();
    push_class("Charge", 1000, 0.05);
    run(30);
    CHECK(held() == 1000);
    CHECK(boots.size() == boots_before);

    end_hold({.job_class = "Charge"});
    run(1);
    push_class("Charge", 10, 0.05);
    push_class("Other", 10, 0.05);
    CHECK(run_until([&] { return starts_of("Other") == 10; }, 1));
    CHECK(run_until([&] { return finished == 1020; }, 20));
    CHECK(started_in_order("Charge"));
    run(1);
    CHECK_FALSE(app().holds.rules.asks_before_each_pop());
}

TEST_CASE_FIXTURE(WithLimits, "pause: a paused queue leaves the rest of a priority list running") {
    file.apps[0].pools[0].balance = config::Balance::priority;
    start({});
    hold({.queue = "a"});
    push("a", 50, 0.01);
    push("b", 50, 0.01);
    run(5);
    CHECK(waiting("a") == 50);
    CHECK(finished == 50);
    end_hold({.queue = "a"});
    CHECK(run_until([&] { return finished == 100; }, 1));
}

TEST_CASE_FIXTURE(WithLimits, "pause: a name with a number drains from the group that it was held in") {
    std::string pattern = "Sync order 7";
    std::string draining = pattern;
    SUBCASE("its own") {}
    SUBCASE("one that it shares") {
        pattern = "Sync order *";
        draining = "Sync order 7*";
    }
    start({});
    hold({.job_class = pattern});
    push_class("Sync order 7", 500, 0.1);
    run(2);
    end_hold({.job_class = pattern});
    run(1);
    CHECK(app().holds.rules.classes == std::vector{draining});
}

TEST_CASE("pause: a resume ends only pauses of its own kind, and one with an end shortens none without") {
    const policy::App app;
    std::vector<policy::Pause> pauses;
    policy::add_pause(pauses, {{.job_class = "A"}, 1, 0});
    policy::add_pause(pauses, {{.job_class = "A"}, 2, 50});
    policy::add_pause(pauses, {{.queue = "a"}, 3, 0});
    policy::add_pause(pauses, {{}, 4, 60});
    CHECK(pauses.at(0).until == 0);
    CHECK(policy::end_pauses(pauses, app, {}) == 1);
    CHECK(policy::end_pauses(pauses, app, {.queue = "*"}) == 1);
    CHECK(policy::end_pauses(pauses, app, {.job_class = "B"}) == 0);
    CHECK(pauses.size() == 1);
}

TEST_CASE_FIXTURE(World, "holds: thousands of paused names leave room for a class that may run") {
    auto file = host_of({pool_of("a", 1, 2)});
    file.apps[0].jobs = {{.pattern = "Charge", .max_running = 1}};
    load(file);
    run(2);
    hold({.job_class = "Mail to *"});
    policy::Pool& only = app().pools.begin()->second;
    policy::QueueState& queue = only.queues.at("a");
    for (int group = 0; group < 3000; ++group)
        policy::apply_held_report(only, queue, {group, "Mail to " + std::to_string(group), 1});
    policy::apply_held_report(only, queue, {5000, "Charge", 3});
    policy::share_allowances(app(), now);
    CHECK(queue.held.size() == 2000);
    CHECK(queue.releasable == 1);
}

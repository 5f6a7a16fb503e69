// How many workers there are, and which queue each serves.

#include <algorithm>
#include <numeric>

#include <doctest/doctest.h>

#include "policy/scaling/balance.hpp"
#include "policy/simulation/world.hpp"

using namespace drover;
using namespace drover::test;
using config::Balance;
using policy::Claim;
using policy::share;
using Counts = std::vector<int>;

namespace {

struct Balancing : World {
    /// Starts the pools, without the job timeout that would end a test's long jobs, and lets them settle.
    void start(std::vector<config::Pool> pools, int host_max = config::worker_limit) {
        for (auto& pool : pools)
            pool.work.timeout = 0;
        load(host_of(std::move(pools), host_max));
        run(5);
    }

    /// How long a job pushed now waits, or `for_ever` if it has not started within a minute.
    Seconds wait_in(const std::string& queue) {
        const Seconds from = now;
        push(queue, 1, 0.01);
        return run_until([&] { return waiting(queue) == 0; }, 60) ? now - from : for_ever;
    }
};

} // namespace

TEST_CASE("share: work first, then minimums, then weight") {
    CHECK(share({{3, 0, 99, 99}, {1, 0, 99, 99}}, 8) == Counts{6, 2});
    CHECK(share({{1000, 0, 99, 99}, {1, 0, 99, 1}}, 4) == Counts{3, 1});
    CHECK(share({{1, 4, 99, 0}, {1, 0, 99, 99}}, 4) == Counts{3, 1});
    CHECK(share({{9, 0, 2, 99}, {1, 0, 99, 3}}, 10) == Counts{2, 3});
    CHECK(share({{1, 0, 9, 9, 20}, {1, 0, 9, 9, 10}}, 1) == Counts{0, 1});
    CHECK(share({{1, 1, 9, 9}}, -1) == Counts{0});
}

TEST_CASE("share: for any claims, caps hold, no slot is wasted and work comes first") {
    World dice;
    for (int round = 0; round < 2000; ++round) {
        CAPTURE(round);
        std::vector<Claim> claims(static_cast<std::size_t>(dice.pick(1, 6)));
        for (auto& claim : claims)
            claim = {dice.pick(1, 9), dice.pick(0, 2), dice.pick(1, 9), dice.pick(0, 12), dice.uniform(0, 1)};
        const int slots = dice.pick(0, 30);
        const auto given = share(claims, slots);
        const auto with_one_more = share(claims, slots + 1);
        int wanted = 0;
        int with_work = 0;
        int served = 0;
        for (std::size_t i = 0; i < claims.size(); ++i) {
            const int want = std::min(claims[i].max, std::max(claims[i].min, claims[i].demand));
            REQUIRE(given[i] <= want);
            REQUIRE(given[i] <= with_one_more[i]);
            wanted += want;
            with_work += claims[i].demand > 0;
            served += claims[i].demand > 0 && given[i] > 0;
        }
        REQUIRE(std::accumulate(given.begin(), given.end(), 0) == std::min(slots, wanted));
        REQUIRE(served == std::min(slots, with_work));
    }
}

TEST_CASE_FIXTURE(Balancing, "auto: goes straight to the size needed, and back after idle_timeout") {
    cores = 16;
    start({pool_of("a", 1, 20)});
    push("a", 12, 10);
    run(0.25);
    CHECK(running() == 12);
    CHECK(workers().size() == 12);
    run(38);
    CHECK(workers().size() == 12);
    run(4);
    CHECK(workers().size() == 1);
}

TEST_CASE_FIXTURE(Balancing, "auto: a short pool is split by weight, within each queue's limits") {
    auto main = pool_of("a,b", 1, 8);
    Counts expected{6, 2};
    main.queues[0].weight = 3;
    SUBCASE("weight") {}
    SUBCASE("max_workers") {
        main.queues[0].max_workers = 3;
        expected = {3, 5};
    }
    SUBCASE("min_workers") {
        main.queues[1].min_workers = 4;
        expected = {4, 4};
    }
    start({main});
    push("a", 500, 1);
    push("b", 500, 1);
    run(5);
    CHECK(Counts{running("a"), running("b")} == expected);
}

TEST_CASE_FIXTURE(Balancing, "auto: a queue's min_workers stand ready while another queue is saturated") {
    auto main = pool_of("a,b", 1, 4);
    main.queues[1].min_workers = 1;
    start({main});
    push("a", 100, 100);
    run(5);
    CHECK(running("a") == 3);
    CHECK(wait_in("b") < 0.02);
}

TEST_CASE_FIXTURE(Balancing, "auto: idle workers move to the queue that needs them, without a boot") {
    start({pool_of("a,b", 4, 4)});
    push("b", 4, 10);
    run(0.03);
    CHECK(running("b") == 4);
    CHECK(boots.size() == 4);
}

TEST_CASE_FIXTURE(Balancing, "auto: a saturated queue gives up the slot whose job ends first") {
    start({pool_of("a,b", 4, 4)});
    push("a", 3, 100);
    push("a", 100, 2);
    run(1);
    CHECK(wait_in("b") == doctest::Approx(1).epsilon(0.05));
    run(0.1);
    CHECK(running("a") == 4);
}

TEST_CASE_FIXTURE(Balancing, "auto: bursts closer than idle_timeout start and stop no worker") {
    start({pool_of("a", 1, 10)});
    for (int burst = 0; burst < 10; ++burst) {
        push("a", 6, 2);
        run(20);
    }
    CHECK(finished == 60);
    CHECK(boots.size() == 6);
}

TEST_CASE_FIXTURE(Balancing, "simple: max_workers is split evenly, whatever the demand") {
    auto main = pool_of("a,b,c", 1, 6);
    main.balance = Balance::simple;
    start({main});
    push("a", 100, 1);
    run(5);
    CHECK(workers().size() == 6);
    CHECK(running("a") == 2);
    CHECK(wait_in("c") < 0.02);
}

TEST_CASE_FIXTURE(Balancing, "priority: sized to all queues, and served in order") {
    auto main = pool_of("a,b", 1, 3);
    main.balance = Balance::priority;
    start({main});
    push("b", 2, 1);
    push("a", 4, 1);
    run(0.5);
    CHECK(running("a") == 3);
    run(1);
    CHECK(Counts{running("a"), running("b")} == Counts{1, 2});
}

TEST_CASE_FIXTURE(Balancing, "host: max_workers is shared, and work beats another pool's minimum") {
    start({pool_of("a", 3, 9), pool_of("b", 0, 9, "other")}, 4);
    push("b", 500, 1);
    run(3);
    CHECK(running("b") == 4);
    push("a", 500, 1);
    run(3);
    CHECK(Counts{running("a"), running("b")} == Counts{2, 2});
}

TEST_CASE_FIXTURE(Balancing, "host: a full host still lets a new pool learn where its queues are") {
    start({pool_of("a", 1, 2)}, 2);
    push("a", 500, 1);
    run(2);
    start({pool_of("a", 1, 2), pool_of("b", 1, 2, "other")}, 2);
    CHECK(wait_in("b") < 3);
}

TEST_CASE_FIXTURE(Balancing, "host: pools take turns at one slot, however long their jobs") {
    start({pool_of("a", 0, 1), pool_of("b", 0, 1, "other")}, 1);
    Seconds length = 0;
    for (const Seconds each : {0.5, 7.0, 10.4, 10.6, 21.0}) {
        SUBCASE(std::to_string(each).c_str()) {
            length = each;
        }
    }
    push("a", 500, length);
    run(0.5);
    CHECK(wait_in("b") < length + 6);
}

TEST_CASE_FIXTURE(Balancing, "host: an idle worker gives way while a leaving one finishes a long job") {
    start({pool_of("a", 1, 2), pool_of("b", 0, 2, "other")}, 2);
    push("a", 1, 500);
    run(1);
    deploy("/v2");
    run(2);
    CHECK(wait_in("b") < 1);
}

TEST_CASE_FIXTURE(Balancing, "host: a pool that cannot boot does not keep slots from the others") {
    auto config = host_of({pool_of("a", 0, 8)}, 8);
    config.apps.push_back(host_of({pool_of("b", 0, 8, "other")}).apps[0]);
    config.apps[1].name = "blog";
    config.apps[1].launch.directory = "/blog";
    load(config);
    run(40);
    broken.insert("/blog");
    push("a", 500, 2);
    push("b", 500, 2);
    run(5);
    CHECK(running("a") == 7);
}

TEST_CASE_FIXTURE(Balancing, "zero: no worker stays, and a job brings one back") {
    start({pool_of("a,b", 0, 5)});
    run(40);
    CHECK(boots.size() == 1);
    CHECK(workers().empty());
    CHECK(policy::time_to_next_plan(host, false, now) == 5);
    CHECK(wait_in("b") < 0.25);
    CHECK(workers().size() == 1);
}

TEST_CASE_FIXTURE(Balancing, "waking: as many idle workers as there are jobs") {
    start({pool_of("a", 5, 5)});
    push("a", 2, 1);
    run(0.015);
    CHECK(running() == 2);
    CHECK(std::ranges::count_if(pool().workers,
                                [&](const auto& w) { return now - w.second.since < 0.015; }) == 2);
}

TEST_CASE_FIXTURE(Balancing, "growth: no worker for a backlog that is gone before it could boot") {
    boot_time = 1;
    start({pool_of("a", 1, 10)});
    push("a", 1, 0.01);
    run(1);
    push("a", 50, 0.01);
    run(3);
    CHECK(finished == 51);
    CHECK(boots.size() == 1);

    SUBCASE("unless the jobs turn out slower than before") {
        push("a", 5, 30);
        run(3);
        CHECK(running() == 5);
    }
}

TEST_CASE_FIXTURE(Balancing, "growth: boots are paced to the cores") {
    cores = 2;
    start({pool_of("a", 9, 9)});
    REQUIRE(boots.size() == 9);
    for (std::size_t i = 2; i < boots.size(); ++i)
        CHECK(boots[i] - boots[i - 2] >= 0.9 * boot_time);
}

TEST_CASE_FIXTURE(Balancing, "growth: a pool that replaces workers without end gets every other boot") {
    cores = 1;
    auto restless = pool_of("a", 1, 2, "restless");
    restless.max_jobs = 1;
    start({restless, pool_of("b", 1, 21)});
    push("a", 5000, 0.01);
    run(2);
    const auto waited_before = waiting("a");
    push("b", 21, 500);
    CHECK(run_until([&] { return running("b") == 21; }, 2 + 2 * 20 * 1.2 * boot_time));
    CHECK(waited_before - waiting("a") >= 19);
}

TEST_CASE_FIXTURE(Balancing, "growth: a pool without a worker boots ahead of many that grow") {
    cores = 1;
    std::vector<config::Pool> pools;
    pools.reserve(21);
    for (int i = 0; i < 20; ++i)
        pools.push_back(pool_of("busy" + std::to_string(i), 1, 10, "busy" + std::to_string(i)));
    pools.push_back(pool_of("rare", 0, 1, "rare"));
    start(pools);
    run(20);
    CHECK(wait_in("rare") < 3 * boot_time);
    run(120);
    for (int i = 0; i < 20; ++i)
        push("busy" + std::to_string(i), 10, 500);
    run(2);
    CHECK(wait_in("rare") < 3 * boot_time);
}

TEST_CASE_FIXTURE(Balancing, "growth: many pools that wake at once leave boots for one that has a worker") {
    cores = 1;
    std::vector<config::Pool> pools{pool_of("a", 1, 2)};
    pools.reserve(21);
    for (int i = 0; i < 20; ++i)
        pools.push_back(pool_of("rare" + std::to_string(i), 0, 1, "rare" + std::to_string(i)));
    start(pools);
    run(60);
    REQUIRE(workers().size() == 1);
    for (int i = 0; i < 20; ++i)
        push("rare" + std::to_string(i), 1, 500);
    push("a", 2, 500);
    CHECK(run_until([&] { return running("a") == 2; }, 10 * boot_time));
}

TEST_CASE_FIXTURE(Balancing, "growth: many pools that cannot boot leave boots for one that can") {
    cores = 1;
    boot_time = 0.8;
    std::vector<config::Pool> failing;
    failing.reserve(20);
    for (int i = 0; i < 20; ++i)
        failing.push_back(pool_of("other" + std::to_string(i), 1, 1, "other" + std::to_string(i)));
    auto healthy = pool_of("a", 1, 4);
    healthy.work.timeout = 0;
    auto config = host_of({healthy});
    config.apps.push_back(host_of(failing).apps[0]);
    config.apps[1].name = "blog";
    config.apps[1].launch.directory = "/blog";
    broken.insert("/blog");
    load(config);
    run(120);
    push("a", 4, 500);
    CHECK(run_until([&] { return running("a") == 4; }, 3 * 21 * 1.2 * boot_time));
}

TEST_CASE_FIXTURE(Balancing, "growth: stops while memory is short, and says so once") {
    start({pool_of("a", 2, 10)});
    free_memory = 40 * megabyte;
    push("a", 100, 20);
    run(5);
    CHECK(running() == 2);
    CHECK(logged("not growing past 2: only 40M of memory is free") == 1);
    free_memory = 4096 * megabyte;
    run(2);
    CHECK(running() == 10);
}

TEST_CASE_FIXTURE(Balancing, "growth: jobs that maintenance mode holds back do not fill the pool") {
    start({pool_of("a", 1, 10)});
    maintenance = true;
    push("a", 100, 1);
    run(60);
    CHECK(workers().size() == 1);
    maintenance = false;
    run(5);
    CHECK(running() == 10);
}

TEST_CASE_FIXTURE(Balancing, "blind: while depth cannot be read, every queue stays served") {
    int most = 1;
    SUBCASE("in turns") {}
    SUBCASE("side by side") {
        most = 5;
    }
    depth_readable = false;
    start({pool_of("a,b,c", 0, most)});
    push("a", 1000, 0.5);
    run(5);
    CHECK(wait_in("b") < 5);
    CHECK(wait_in("c") < 5);
}

TEST_CASE("balance: under steady overload no queue starves, and a pool with room stays put") {
    for (unsigned seed = 1; seed <= 60; ++seed) {
        CAPTURE(seed);
        World world(seed);
        auto main = pool_of("a,b,c,d", 0, world.pick(1, 10));
        main.balance = world.pick(0, 1) ? Balance::automatic : Balance::simple;
        for (auto& queue : main.queues) {
            queue = {queue.name, world.pick(1, 5), 0, world.pick(1, 6)};
            world.push(queue.name, 2000, world.uniform(0.2, 2));
        }
        world.load(host_of({main}));
        world.run(15);
        const auto workers = world.workers();
        world.started.clear();
        world.recalls = 0;
        world.run(20);
        for (const auto& queue : main.queues)
            CHECK(std::ranges::count(world.started, queue.name, &ModelJob::queue) > 0);
        CHECK(world.workers() == workers);
        if (main.max_workers >= 4)
            CHECK(world.recalls == 0);
    }
}

TEST_CASE_FIXTURE(Balancing, "a hint of a job wakes one idle worker ahead of a reading") {
    start({pool_of("a", 3, 9)});
    const auto orders_after_hint = [&] { return policy::wake_for_announced_job({app(), pool()}, "a", now); };
    REQUIRE(pool().count(policy::Phase::idle) == 3);
    SUBCASE("in maintenance mode it wakes none") {
        policy::maintenance_seen(pool(), true);
        CHECK(orders_after_hint().empty());
    }
    SUBCASE("a worker that is on its way will do") {
        const auto orders = orders_after_hint();
        REQUIRE(orders.size() == 1);
        CHECK(orders[0].kind == policy::Order::Kind::wake);
        CHECK(orders_after_hint().empty());
    }
}

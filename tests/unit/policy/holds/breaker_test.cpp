#include <doctest/doctest.h>

#include "policy/holds/breaker.hpp"
#include "policy/simulation/world.hpp"

using namespace drover;
using namespace drover::test;

namespace {

struct WithBreaker : World {
    config::Config file = host_of({pool_of("a", 1, 10)});
    bool is_down = true;

    explicit WithBreaker(unsigned seed = 1) : World(seed) {
        file.apps[0].breaker.enabled = true;
        fails = [this](const ModelJob& job) { return is_down && job.job_class == "Charge"; };
    }

    void open_breaker(int jobs) {
        load(file);
        push_class("Charge", jobs, 0.02);
        REQUIRE(run_until([&] { return logged("the breaker holds Charge") == 1; }, 10));
    }
};

} // namespace

TEST_CASE("breaker: of 5,000 jobs for a service that is down for five minutes, at most 40 fail") {
    for (const int workers : {1, 10}) {
        WithBreaker world;
        world.file.apps[0].pools[0].min_workers = workers;
        world.open_breaker(5000);
        world.run(150);
        CHECK(std::ssize(world.workers()) == workers); // held jobs are no demand
        world.push_class("Other", 1, 0.02);
        CHECK(world.run_until([&] { return world.starts_of("Other") == 1; }, 0.1));
        world.run(150);
        CHECK(world.failed <= 40);
        CHECK(world.failed >= 20);

        world.is_down = false;
        CHECK(world.run_until([&] { return world.finished == 5001; }, 90));
        CHECK(world.failed <= 40);
        CHECK(world.logged("the breaker of Charge is closed: its jobs pass again") == 1);
    }
}

TEST_CASE_FIXTURE(WithBreaker, "breaker: a class comes back by steps") {
    open_breaker(2000);
    run(5);
    is_down = false;
    REQUIRE(run_until([&] { return finished > failed; }, 30));
    for (const int most : {1 + 2, 1 + 2 + 4, 1 + 2 + 4 + 8}) {
        run(0.99);
        CHECK(finished - failed <= most);
    }
    CHECK(run_until([&] { return finished == 2000; }, 30));
}

TEST_CASE_FIXTURE(WithBreaker,
                  "breaker: a service that goes down again while the class comes back costs few jobs") {
    open_breaker(2000);
    is_down = false;
    REQUIRE(run_until([&] { return finished - failed > 40; }, 30));
    const int failed_before = failed;
    is_down = true;
    run(3);
    CHECK(logged("holds Charge again") == 1);
    CHECK(failed - failed_before < 15);
}

TEST_CASE("breaker: bad jobs among good ones neither open it nor keep it open") {
    for (unsigned seed = 1; seed <= 5; ++seed) {
        WithBreaker world(seed);
        world.fails = [&](const ModelJob& job) { return world.is_down ? true : job.number % 5 == 0; };
        world.is_down = seed > 2;
        world.load(world.file);
        world.push_class("Charge", 1500, 0.01);
        world.run(2);
        world.is_down = false;
        CHECK(world.run_until([&] { return world.finished == 1500; }, 60));
        CHECK(world.logged("the breaker holds Charge,") == (seed > 2 ? 1 : 0));
    }
}

TEST_CASE_FIXTURE(WithBreaker, "breaker: it is closed by hand, and a deploy tries a job at once") {
    open_breaker(300);
    run(100);
    is_down = false;
    SUBCASE("by hand") {
        CHECK(policy::close_breakers(host, app(), "Char*") == 1);
        plan();
    }
    SUBCASE("by a deploy") {
        deploy("/v2");
    }
    CHECK(run_until([&] { return finished - failed > 2; }, 2));
}

TEST_CASE_FIXTURE(WithBreaker, "breaker: it stays open through an upgrade and a reload") {
    open_breaker(300);
    run(40);
    const int failed_before = failed;
    upgrade();
    REQUIRE(run_until([&] { return upgrades == 1; }, 5));
    file.apps[0].pools[0].max_workers = 8;
    load(file);
    run(10);
    CHECK(failed - failed_before <= 1);
}

TEST_CASE_FIXTURE(WithBreaker,
                  "breaker: it leaves alone a class that is exempt, and a driver that cannot hold one") {
    SUBCASE("exempt") {
        file.apps[0].jobs = {{.pattern = "*", .breaker = config::Breaker{.enabled = true}},
                             {.pattern = "Charge", .breaker = config::Breaker{}}};
    }
    SUBCASE("the driver") {
        hold_support = policy::HoldSupport::queues;
    }
    load(file);
    push_class("Charge", 100, 0.01);
    run(5);
    CHECK(failed == 100);
}

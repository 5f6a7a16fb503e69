#include <doctest/doctest.h>

#include "fleet/reports.hpp"
#include "policy/simulation/world.hpp"

using namespace drover;
using namespace drover::test;

TEST_CASE("fleet: no job starts beyond what is granted, whatever the grants do") {
    for (unsigned seed = 1; seed <= 60; ++seed) {
        World world(seed);
        auto main = pool_of("a", world.pick(0, 2), 6);
        (seed % 2 == 0 ? main.fleet_max_workers : main.queues[0].fleet_max_workers) = 4;
        world.load(host_of({main}));
        const auto lease = [&]() -> policy::Lease& {
            return seed % 2 == 0 ? world.pool().fleet.slots : world.pool().lanes[0].lease;
        };
        world.push("a", 400, 0.1);
        for (int beat = 0; beat < 12; ++beat) {
            const int granted = lease().granted = std::min(lease().wanted, world.pick(0, 4));
            if (world.pick(0, 5) == 0)
                world.deploy("/v" + std::to_string(beat));
            world.plan();
            world.run(0.15);
            CAPTURE(seed);
            CHECK_FALSE(world.run_until([&] { return world.running() > granted; }, 0.8));
        }
        CHECK(world.finished > 0);
    }
}

TEST_CASE("fleet: a lease that goes unused is left to others for a while") {
    policy::Lease lease;
    Seconds without = 0;
    for (int step = 0; step < 150; ++step) {
        lease.want(2, 1, 1, 100 + 0.1 * step);
        lease.granted = lease.wanted;
        without += lease.wanted == 1 ? 0.1 : 0;
    }
    CHECK(without > 4);
    CHECK(without < 5.5);
}

TEST_CASE_FIXTURE(World, "fleet: a host grows by its share of the backlog, and by what it is granted") {
    load(host_of({pool_of("a", 0, 10)}));
    pool().fleet.hosts = 10;
    run(60);
    push("a", 9, for_ever);
    run(2);
    CHECK(workers().empty());
    CHECK(pool().fleet.demand.wanted == 9);
    pool().fleet.demand.granted = 2;
    run(5);
    CHECK(running() == 2);
    CHECK(workers().size() == 2);
}

TEST_CASE("fleet: a summary from another version, or from a stranger, is read for what it has") {
    const std::vector<fleet::Peer> peers{
        {"1", 0, R"({"name":"new","restart":7,"restart_text":"ok","later":1})"},
        {"2", 30, R"({"name":"new"})"},
        {"3", 30, R"({"name":"\u001b","restart":"x"})"},
        {"4", 30, "[["}};
    const auto outcome = fleet::order_report(fleet::Action::restart, 7, peers).value_or(control::Reply{});
    CHECK(outcome.status == 1);
    CHECK(outcome.text == "\\x1b: no contact for 30s; it will carry out the command when it is back\n"
                          "?: no contact for 30s; it will carry out the command when it is back\nnew: ok");
    CHECK_FALSE(fleet::order_report(fleet::Action::restart, 8, peers));
    const std::vector<fleet::Peer> namesakes{{"1", 0, R"({"name":"web","pause":7,"uptime":99})"},
                                             {"2", 30, R"({"name":"web"})"}};
    CHECK(fleet::order_report(fleet::Action::pause, 7, namesakes).value_or(control::Reply{}).status == 1);
}

TEST_CASE_FIXTURE(World, "fleet: a host that is full claims no demand") {
    auto config = host_of({pool_of("a", 0, 5), pool_of("b", 0, 5, "other")});
    config.max_workers = 1;
    load(config);
    push("a", 1, for_ever);
    run(30);
    pool("other").fleet.hosts = 2;
    push("b", 1, 1);
    run(1);
    CHECK(running("a") == 1);
    CHECK(pool("other").fleet.demand.wanted == 0);
}

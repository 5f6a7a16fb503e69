// Queues by pattern, and Laravel's own switches.

#include <doctest/doctest.h>

#include "base/text.hpp"
#include "policy/scaling/lanes.hpp"
#include "policy/simulation/world.hpp"

using namespace drover;
using namespace drover::test;

namespace {

struct Tenants : World {
    void start(int min_workers, int max_workers, int for_each = config::worker_limit) {
        auto pool = pool_of("tenant-*", min_workers, max_workers);
        pool.queues[0].max_workers = for_each;
        pool.work.timeout = 0;
        load(host_of({pool}));
        run(5);
    }
};

} // namespace

TEST_CASE("patterns: only the star is special") {
    CHECK(matches("tenant-*", "tenant-7"));
    CHECK(matches("*-mail-*", "a-mail-b/c"));
    CHECK(matches("{t[1]?-*}", "{t[1]?-é}"));
    CHECK_FALSE(matches("t[1]?-*", "t1x-a"));
    CHECK_FALSE(matches("tenant-*", "Tenant-7"));
}

TEST_CASE_FIXTURE(Tenants, "patterns: each found queue has its own cap, and is forgotten when empty") {
    start(0, 10, 2);
    push("tenant-a", 9, 5);
    push("tenant-b", 9, 5);
    push("guest", 1, 1);
    run(3);
    CHECK(running("tenant-a") == 2);
    CHECK(running("tenant-b") == 2);
    CHECK(workers().size() == 4);
    run(70);
    CHECK(finished == 18);
    CHECK(pool().queues.size() == 1);
    CHECK(workers().empty());
}

TEST_CASE_FIXTURE(Tenants, "patterns: with more queues than slots, none waits for a large one to empty") {
    start(0, 3);
    push("tenant-big", 5000, 0.05);
    run(2);
    for (int tenant = 0; tenant < 100; ++tenant)
        push("tenant-" + std::to_string(tenant), 2, 0.05);
    const int before = waiting("tenant-big");
    run(10);
    for (int tenant = 0; tenant < 100; ++tenant)
        CHECK(waiting("tenant-" + std::to_string(tenant)) == 0);
    CHECK(waiting("tenant-big") < before);
    CHECK(boots.size() <= 4);
}

TEST_CASE_FIXTURE(Tenants, "patterns: a stream of new queues does not starve an old one") {
    start(1, 1);
    push("tenant-old", 40, 0.1);
    for (int tenant = 0; tenant < 400; ++tenant) {
        push("tenant-" + std::to_string(tenant), 1, 0.1);
        run(0.15);
    }
    CHECK(waiting("tenant-old") == 0);
}

TEST_CASE_FIXTURE(Tenants, "patterns: a name that another pool has, or that is no queue's, is left out") {
    load(host_of({pool_of("tenant-*", 0, 5), pool_of("tenant-vip", 0, 1, "vip")}));
    for (const std::string name : {"tenant-vip", "tenant-a,b", "tenant-*", "tenant-\x1b[2J"})
        CHECK(policy::pattern_for(app(), pool(), name) == nullptr);
    CHECK(policy::pattern_for(app(), pool(), "tenant-" + std::string(200, 'x')) == nullptr);
    CHECK(policy::pattern_for(app(), pool(), "tenant-1") != nullptr);
}

TEST_CASE_FIXTURE(World, "switches: held jobs cause neither growth nor churn, and run once let go") {
    load(host_of({pool_of("a,b", 0, 8)}));
    run(60);
    SUBCASE("maintenance") {
        maintenance = true;
    }
    SUBCASE("queue:pause") {
        paused = {"a"};
    }
    push("a", 50, 1);
    run(60);
    const auto booted = boots.size();
    CHECK(workers().size() == 1);
    run(600);
    CHECK(boots.size() == booted);
    CHECK(started.empty());
    maintenance = false;
    paused.clear();
    run(20);
    CHECK(finished == 50);
}

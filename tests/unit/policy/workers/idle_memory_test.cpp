#include "policy/workers/idle_memory.hpp"

#include <doctest/doctest.h>

#include "policy/simulation/world.hpp"

using namespace drover;
using namespace drover::policy;
using namespace drover::test;

TEST_CASE_FIXTURE(World, "idle memory: only a worker that still holds much after a heavy job is replaced") {
    int replacements = 0;
    SUBCASE("it holds much") {
        after_jobs = {10 * megabyte, 80 * megabyte, 13 * megabyte};
        replacements = 4;
    }
    SUBCASE("it has given nearly all back") {
        after_jobs = {10 * megabyte, 80 * megabyte, 11 * megabyte};
    }
    SUBCASE("its jobs were ordinary") {
        after_jobs = {10 * megabyte, 16 * megabyte, 16 * megabyte};
    }
    load(host_of({pool_of("a", 4, 4)}));
    run(2);
    push("a", 4, 1);
    run(6);
    CHECK(pool().exits[Reason::idle_memory] == replacements);
    run(600);
    CHECK(std::ssize(boots) == 4 + replacements);
}

TEST_CASE_FIXTURE(World, "idle memory: a steady load of heavy jobs soon ends the replacements") {
    after_jobs = {10 * megabyte, 80 * megabyte, 70 * megabyte};
    Seconds gap = 1.5;
    SUBCASE("a job follows at once") {}
    SUBCASE("every 5 s") {
        gap = 5;
    }
    SUBCASE("every 25 s") {
        gap = 25;
    }
    load(host_of({pool_of("a", 2, 2)}));
    const auto run_jobs = [&](int count) {
        for (int i = 0; i < count; ++i) {
            push("a", 2, 0.5);
            run(gap);
        }
        return boots.size();
    };
    const auto settled = run_jobs(8);
    CHECK(run_jobs(40) == settled);
    // Once the load has ended the memory comes back, and after a quiet time it does so quickly again.
    run(120);
    CHECK(boots.size() == settled + 2);
    push("a", 2, 0.5);
    run(6);
    CHECK(boots.size() == settled + 4);
}

TEST_CASE_FIXTURE(World, "idle memory: a grown worker stays while no other can boot") {
    after_jobs = {10 * megabyte, 80 * megabyte, 70 * megabyte};
    load(host_of({pool_of("a", 1, 1)}));
    run(2);
    broken.insert("/v1");
    push("a", 1, 0.5);
    run(20);
    push("a", 1, 0.5);
    run(2);
    REQUIRE(finished == 2);
    CHECK(started[1].worker == started[0].worker);
}

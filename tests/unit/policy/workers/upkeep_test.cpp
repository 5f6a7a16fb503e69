// Decisions about what surrounds a worker: its reservation, its template and what its jobs leave running.

#include <csignal>

#include <doctest/doctest.h>

#include "policy/simulation/world.hpp"
#include "policy/workers/leftovers.hpp"
#include "policy/workers/reports.hpp"

using namespace drover;
using namespace drover::policy;
using namespace drover::test;

TEST_CASE("renewal: due at each third of retry_after, and at once on a new connection") {
    const auto is_due = [](Renewals renewals, Seconds now, int connection = 1) {
        return is_renewal_due(renewals, 100, 91, connection, {}, now);
    };
    CHECK_FALSE(is_due({}, 129));
    CHECK_FALSE(is_due({}, 129, 2));
    CHECK(is_due({}, 130));
    CHECK_FALSE(is_due({130, 1}, 160));
    CHECK(is_due({130, 1}, 161));
    CHECK(is_due({130, 1}, 131, 2));
    CHECK_FALSE(is_renewal_due({}, 100, 0, 1, {}, for_ever));
}

TEST_CASE("renewal: a step of the wall clock makes one due") {
    ClockWatch clock;
    clock.observe(100, 5000);
    clock.observe(101, 5001);
    CHECK_FALSE(is_renewal_due({}, 100, 90, 1, clock, 101));
    clock.observe(102, 9000);
    CHECK(is_renewal_due({}, 100, 90, 1, clock, 102));
    CHECK_FALSE(is_renewal_due({102, 1}, 100, 90, 1, clock, 103));
}

TEST_CASE_FIXTURE(World,
                  "templates: one stays while its app has workers, and for template_timeout after that") {
    auto file = host_of({pool_of("a", 0, 1)});
    file.apps[0].template_timeout = 20;
    load(file);
    push("a", 1, 50);
    REQUIRE(run_until([&] { return finished == 1 && workers().empty(); }, 200));
    run(18);
    CHECK(templates.size() == 1);
    run(4);
    CHECK(templates.empty());
}

TEST_CASE_FIXTURE(World,
                  "templates: one goes with its generation, with a refusal in its directory, or if silent") {
    load(host_of({pool_of("a", 1, 1)}));
    run(2);
    TemplateState first = templates.at(1);
    CHECK(review_template(host, first, now - 4, now) == TemplateVerdict::keep);
    CHECK(review_template(host, first, now - 6, now) == TemplateVerdict::silent);
    broken.insert("/v1");
    deploy("/v1");
    run(2);
    CHECK(review_template(host, first, std::nullopt, now) == TemplateVerdict::directory_refused);
    deploy("/v2");
    run(2);
    CHECK(review_template(host, first, std::nullopt, now) == TemplateVerdict::outdated);
}

TEST_CASE("templates: only a death that can come during compilation spoils the opcache") {
    CHECK(may_have_locked_opcache({}, Reason::none, SIGSEGV));
    CHECK(may_have_locked_opcache({.killed = Reason::boot_timeout}, Reason::none, SIGTERM));
    CHECK_FALSE(may_have_locked_opcache({}, Reason::none, std::nullopt));
    CHECK_FALSE(may_have_locked_opcache({}, Reason::timeout, SIGKILL));
    CHECK_FALSE(may_have_locked_opcache({.killed = Reason::stop}, Reason::none, SIGTERM));
}

TEST_CASE("leftovers: only processes that have been idle for the whole timeout are hung up on") {
    using enum LeftoverVerdict;
    LeftoverWatch watch{.timeout = 100};
    CHECK(review_leftovers(watch, {.processes = 1, .cpu_time = 0}, 0) == look_again);
    CHECK(watch.next_look == 100);
    CHECK(review_leftovers(watch, {.processes = 1, .cpu_time = 50}, 100) == look_again);
    CHECK(review_leftovers(watch, {.processes = 2, .has_new_process = true, .cpu_time = 50}, 200) ==
          look_again);
    CHECK(review_leftovers(watch, {.processes = 2, .cpu_time = 51}, 300) == hang_up);
    CHECK(review_leftovers(watch, {}, 400) == all_gone);
}

TEST_CASE_FIXTURE(World,
                  "warnings: one from a worker that a deploy has replaced is news, but stays out of status") {
    load(host_of({pool_of("a", 1, 1)}));
    push("a", 1, 100);
    REQUIRE(run_until([&] { return running() == 1; }, 10));
    const WorkerRef busy = get_worker(host, {"shop", "main"}, workers().at(0));
    CHECK(add_warning(busy, "before", now));
    CHECK(pool().warnings.contains("before"));

    const int generation = deploy("/v2");
    REQUIRE(run_until([&] { return app().current.id == generation; }, 10));
    CHECK(add_warning(busy, "after", now));
    CHECK(pool().warnings.empty());
}

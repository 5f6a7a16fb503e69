// How a worker's life ends: limits, failures and deadlines.

#include <algorithm>

#include <doctest/doctest.h>

#include "base/backoff.hpp"
#include "policy/edit.hpp"
#include "policy/scaling/depth.hpp"
#include "policy/simulation/world.hpp"
#include "policy/workers/exits.hpp"
#include "policy/workers/hand_back.hpp"
#include "policy/workers/limits.hpp"
#include "policy/workers/reports.hpp"

using namespace drover;
using namespace drover::policy;
using namespace drover::test;

namespace {

/// One worker, whose reports each test makes up itself.
struct OneWorker {
    Host host;
    Seconds now = 1000;
    WorkerRef ref;

    OneWorker() {
        configure(host, host_of({pool_of("a", 1, 1)}), [](const std::string& path) { return path; });
        ref = plan(host, capacity(), now).at(0).worker;
    }

    static Capacity capacity() {
        return {1, [] { return 1024 * megabyte; }};
    }

    /// The orders for this worker after `span` more seconds.
    std::vector<Order::Kind> after(Seconds span) {
        std::vector<Order::Kind> kinds;
        for (const auto& order : plan(host, capacity(), now += span)) {
            if (&*order.worker.worker == &*ref.worker)
                kinds.push_back(order.kind);
        }
        return kinds;
    }

    void admit() {
        REQUIRE(worker_ready(host, ref, megabyte, now));
        depth_read(ref.pool, "a", {.waiting = 0}, now);
        REQUIRE(after(0) == std::vector{Order::Kind::admit});
    }

    void start_job(Seconds timeout, bool interruptible = false) {
        REQUIRE(job_started(ref, {"7", "Charge", "a", 1, timeout, interruptible, now}));
    }
};

} // namespace

TEST_CASE_FIXTURE(World, "limits: a worker is replaced between jobs with no pause in service") {
    auto main = pool_of("a", 1, 1);
    Reason reason = Reason::none;
    SUBCASE("max_jobs") {
        main.max_jobs = 30;
        reason = Reason::max_jobs;
    }
    SUBCASE("max_time") {
        main.max_time = 3;
        reason = Reason::max_time;
    }
    SUBCASE("memory") {
        leak_per_job = 4 * megabyte;
        reason = Reason::memory;
    }
    load(host_of({main}));
    push("a", 200, 0.1);
    REQUIRE(run_until([&] { return finished == 200; }, 30));
    CHECK(pool().exits[reason] >= 5);
    CHECK(pool().exits.size() == 1);
    Seconds longest_pause = 0;
    for (std::size_t i = 1; i < started.size(); ++i)
        longest_pause = std::max(longest_pause, started[i].started - started[i - 1].started - 0.1);
    CHECK(longest_pause < 0.04);
}

TEST_CASE_FIXTURE(World, "limits: max_jobs of 1 gives each job its own worker, with no back-off") {
    auto main = pool_of("a", 1, 1);
    main.max_jobs = 1;
    load(host_of({main}));
    push("a", 20, 0.01);
    REQUIRE(run_until([&] { return finished == 20; }, 20 * 0.26));
    for (std::size_t i = 1; i < started.size(); ++i)
        CHECK(started[i].worker != started[i - 1].worker);
}

TEST_CASE_FIXTURE(World, "limits: a pool's workers do not all expire together") {
    auto main = pool_of("a", 8, 8);
    main.max_jobs = 1000;
    main.max_time = 600;
    load(host_of({main}));
    run(1);
    std::set<int> job_limits;
    for (const auto& entry : pool().workers)
        job_limits.insert(job_limit(pool(), entry.second));
    CHECK(job_limits.size() == 8);
    CHECK(*job_limits.rbegin() <= 1000);
    run(605);
    REQUIRE(boots.size() == 16);
    for (std::size_t i = 9; i < 16; ++i)
        CHECK(boots[i] - boots[i - 1] > 2);
}

TEST_CASE_FIXTURE(World, "failures: a failing boot is retried with capped back-off, for ever") {
    broken.insert("/v1");
    load(host_of({pool_of("a", 4, 4)}));
    run(1000);
    CHECK(boots.at(4) - boots.at(0) < 0.6);
    CHECK(boots.back() - boots[boots.size() - 2] == doctest::Approx(10.2).epsilon(0.02));
    CHECK(pool().failure == "it broke");
    broken.clear();
    run(11);
    CHECK(workers().size() == 4);
    CHECK(logged("boots again") == 1);
    CHECK(backoff(2'000'000'000) == 10);
}

TEST_CASE_FIXTURE(World, "failures: crashes back off, but never delay a clean recycle") {
    load(host_of({pool_of("a", 2, 2)}));
    run(1);
    for (int i = 0; i < 8; ++i) {
        REQUIRE(run_until([&] { return workers().size() == 2; }, 11));
        run(0.3);
        crash(workers().back());
        run(0.05);
    }
    REQUIRE(pool().retry_at - now > 9);
    leak_per_job = 200 * megabyte;
    push("a", 2, 0.01);
    run(0.4);
    CHECK(finished == 2);
}

TEST_CASE_FIXTURE(World, "failures: healthy workers are not retired while boots fail") {
    auto main = pool_of("a", 0, 3);
    main.max_jobs = 5;
    main.max_time = 10;
    load(host_of({main}));
    push("a", 3, 1);
    run(2);
    const auto healthy = workers();
    REQUIRE(healthy.size() == 3);
    broken.insert("/v1");
    run(100);
    push("a", 60, 0.1);
    run(5);
    CHECK(finished == 63);
    CHECK(std::ranges::includes(workers(), healthy));
    broken.clear();
    run(12);
    CHECK(!pool().workers.contains(healthy[0]));
}

TEST_CASE_FIXTURE(OneWorker, "deadlines: a boot that never ends gets TERM, then KILL") {
    CHECK(after(60).empty());
    CHECK(after(1) == std::vector{Order::Kind::terminate});
    CHECK(after(1) == std::vector{Order::Kind::kill});
    worker_gone(host, ref, exit_reason(*ref.worker, Reason::none, false), "too slow", now);
    CHECK(ref.pool->boot_failures == 1);
}

TEST_CASE_FIXTURE(OneWorker, "deadlines: a job is killed only after its own timeout and kill_grace") {
    admit();
    start_job(600);
    CHECK(after(605).empty());
    CHECK(after(1) == std::vector{Order::Kind::kill});
    worker_gone(host, ref, exit_reason(*ref.worker, Reason::none, false), "hung", now);
    CHECK(host.events.back().text == "killed Charge (id 7, attempt 1): hung");
    CHECK(ref.pool->retry_at < now);
}

TEST_CASE_FIXTURE(OneWorker, "deadlines: a stuck pop is killed only once work waits") {
    admit();
    CHECK(after(100).empty());
    depth_read(ref.pool, "a", {.waiting = 1}, now);
    CHECK(after(1).empty());
    CHECK(after(2) == std::vector{Order::Kind::kill});
    CHECK(ref.worker->killed == Reason::pop_timeout);
}

TEST_CASE_FIXTURE(OneWorker, "deadlines: a pop is not stuck while its broker is, nor just afterwards") {
    admit();
    depth_lost(ref.pool);
    const auto kills = [&](Seconds span) { return std::ranges::count(after(span), Order::Kind::kill); };
    CHECK(kills(100) == 0);
    depth_read(ref.pool, "a", {.waiting = 1}, now);
    CHECK(kills(29) == 0);
    CHECK(kills(2) == 1);
}

TEST_CASE_FIXTURE(OneWorker, "deadlines: a pop is not stuck while its broker's silence has yet to show") {
    admit();
    depth_read(ref.pool, "a", {.waiting = 1}, now);
    const auto kills = [&](Seconds span) { return std::ranges::count(after(span), Order::Kind::kill); };
    CHECK(kills(31) + kills(10) == 0);
    depth_read(ref.pool, "a", {.waiting = 1}, now);
    CHECK(kills(0.5) == 0);
    CHECK(kills(1) == 1);
}

TEST_CASE_FIXTURE(OneWorker, "deadlines: the time in which the master did not run is not counted") {
    admit();
    start_job(10);
    REQUIRE(notice_stall(host, now + 1, now + 101));
    CHECK(after(114).empty());
    CHECK(after(2) == std::vector{Order::Kind::kill});
}

TEST_CASE_FIXTURE(OneWorker, "deadlines: a job that Laravel is failing gets the time for it") {
    admit();
    start_job(10);
    job_timed_out(ref, true);
    CHECK(after(900).empty());
    CHECK(after(11) == std::vector{Order::Kind::kill});
}

TEST_CASE("hand-back: early only if the attempt holds nothing, and never past the job's deadline") {
    const auto delay = [](DeadAttempt attempt, config::HandBack mode = config::HandBack::now) {
        attempt.started = 100;
        return hand_back_delay(attempt, mode, 120, 5000).value_or(-1);
    };
    CHECK(delay({.retry_after = 90}) == 0);
    CHECK(delay({.retry_after = 90, .backoff = 30}) == 30);
    CHECK(delay({.retry_after = 90, .backoff = 30, .retry_until = 5020}) == 0);
    CHECK(delay({.retry_after = 90, .backoff = 300, .retry_until = 5305}) == 70);
    CHECK(delay({.retry_after = 90, .holds_something = true}) == 70);
    CHECK(delay({.retry_after = 10, .holds_something = true}) == 0);
    CHECK(delay({.holds_something = true}) == -1);
    CHECK(delay({.retry_after = 90, .backoff = 30, .is_last_try = true, .holds_something = true}) == 0);
    CHECK(delay({.retry_after = 90, .is_last_try = true}, config::HandBack::retry_after) == 70);
}

TEST_CASE_FIXTURE(OneWorker, "deadlines: a stop waits for the job") {
    admit();
    start_job(0);
    host.stopping = true;
    CHECK(after(0) == std::vector{Order::Kind::dismiss});

    SUBCASE("for ever, by default") {
        CHECK(after(for_ever).empty());
    }
    SUBCASE("until a stop_timeout") {
        edit(ref.pool).config.stop_timeout = 10;
        CHECK(after(9).empty());
        CHECK(after(1) == std::vector{Order::Kind::kill});
    }
    SUBCASE("unless it is `stop --now`") {
        host.stopping_now = true;
        CHECK(after(0) == std::vector{Order::Kind::kill});
    }
    SUBCASE("but not for a worker that lingers after it") {
        REQUIRE(job_finished(ref, JobOutcome::done, megabyte, now));
        REQUIRE(worker_on_standby(ref, Reason::none, now));
        CHECK(after(30).empty());
        CHECK(after(1) == std::vector{Order::Kind::kill});
    }
}

TEST_CASE_FIXTURE(OneWorker, "deadlines: an interruptible job gets one TERM, once it is surely the last") {
    admit();
    start_job(0, true);
    host.stopping = true;
    CHECK(after(0) == std::vector{Order::Kind::dismiss});
    CHECK(after(0.1) == std::vector{Order::Kind::terminate});
    CHECK(after(100).empty());
}

TEST_CASE_FIXTURE(OneWorker, "kill_memory: off unless set, and only during a job") {
    admit();
    edit(ref.pool).config.kill_memory = 100 * megabyte;
    CHECK(enforce_memory(ref, 200 * megabyte, now).empty());
    start_job(0);
    CHECK(enforce_memory(ref, 100 * megabyte, now).empty());
    edit(ref.pool).config.kill_memory = 0;
    CHECK(enforce_memory(ref, 200 * megabyte, now).empty());
    edit(ref.pool).config.kill_memory = 100 * megabyte;
    CHECK(enforce_memory(ref, 200 * megabyte, now).at(0).why == "uses 200M, above the kill_memory of 100M");
}

TEST_CASE_FIXTURE(OneWorker, "reports: one that is impossible in the worker's phase is refused") {
    CHECK(!job_started(ref, {}));
    CHECK(!worker_idle(ref, now));
    CHECK(!worker_on_standby(ref, Reason::none, now));
    admit();
    CHECK(!worker_ready(host, ref, 0, now));
    CHECK(!job_finished(ref, JobOutcome::done, 0, now));
    start_job(0);
    CHECK(!job_started(ref, {}));
    CHECK(!worker_on_standby(ref, Reason::none, now));
    CHECK(ref.worker->phase == Phase::busy);
}

TEST_CASE_FIXTURE(OneWorker, "reports: how an exit is counted") {
    CHECK(exit_reason(*ref.worker, Reason::none, true) == Reason::boot_failed);
    admit();
    CHECK(exit_reason(*ref.worker, Reason::none, true) == Reason::quit);
    CHECK(exit_reason(*ref.worker, Reason::none, false) == Reason::crash);
    worker_detached(ref, now);
    CHECK(ref.worker->holds_slot());
    CHECK(exit_reason(*ref.worker, Reason::none, true) == Reason::detached);
    start_job(0);
    CHECK(exit_reason(*ref.worker, Reason::none, true) == Reason::crash);
    CHECK(exit_reason(*ref.worker, Reason::timeout, false) == Reason::timeout);
}

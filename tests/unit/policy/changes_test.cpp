// What an operator does to a running host: deploy, reload, scale, pause, and start over after a crash.

#include <algorithm>

#include <doctest/doctest.h>

#include "policy/deploy/restart_stamp.hpp"
#include "policy/simulation/world.hpp"
#include "policy/workers/exits.hpp"
#include "policy/workers/reports.hpp"

using namespace drover;
using namespace drover::policy;
using namespace drover::test;
using Lines = std::vector<std::string>;

namespace {

struct Running : World {
    config::Config file;

    void start(std::vector<config::Pool> pools, int host_max = config::worker_limit) {
        file = host_of(std::move(pools), host_max);
        load(file);
        run(2);
    }

    config::Pool& edited() { return file.apps[0].pools[0]; }

    bool restart_returns(int generation, Seconds limit) {
        return run_until([&] { return old_workers(app(), generation, false) == 0; }, limit);
    }

    WorkerRef survivor(const std::string& app_name, const std::string& queue) {
        const WorkerRef ref = adopt_survivor(host, {app_name, "main"}, now);
        REQUIRE(job_started(ref, {"1", "Job", queue, 1, 0, false, now}));
        place_survivor(ref, now);
        return ref;
    }
};

} // namespace

TEST_CASE_FIXTURE(Running, "deploy: short jobs never wait, and a long one is left alone") {
    start({pool_of("a", 3, 3)});
    push("a", 1, 30);
    run(0.1);
    const int generation = deploy("/v2");
    for (int i = 0; i < 50; ++i) {
        push("a", 1, 0.005);
        run(0.02);
    }
    CHECK(std::ranges::all_of(started, [](const ModelJob& job) { return job.started - job.pushed < 0.04; }));
    CHECK(started.back().generation == generation);
    CHECK(old_workers(app(), generation, false) == 0);
    CHECK(old_workers(app(), generation, true) == 1);
    run(30);
    CHECK(finished == 51);
    CHECK(signalled_jobs == 0);
    CHECK(old_workers(app(), generation, true) == 0);
}

TEST_CASE_FIXTURE(Running, "deploy: a pool of one stays serial, though restart does not wait") {
    start({pool_of("a", 1, 1)});
    push("a", 2, 10);
    run(0.1);
    CHECK(restart_returns(deploy("/v2"), 0.5));
    run(11);
    REQUIRE(started.size() == 2);
    CHECK(started[1].generation == 2);
    CHECK(started[1].started - started[0].started >= 10);
    CHECK(started[1].started - started[0].started < 10.04);
}

TEST_CASE_FIXTURE(Running, "deploy: a pool at zero, or paused, still proves the boot") {
    start({pool_of("a", 0, 3)});
    SUBCASE("zero") {}
    SUBCASE("paused") {
        pool().paused = true;
    }
    run(40);
    REQUIRE(workers().empty());
    const int generation = deploy("/v2");
    run(0.1);
    CHECK(app().current.id < generation);
    run(1);
    CHECK(app().current.id == generation);
    CHECK(boots.size() == 2);
    CHECK(workers().empty());
}

TEST_CASE_FIXTURE(Running, "deploy: a release that cannot boot is refused, and the old workers stay") {
    start({pool_of("a", 2, 4), pool_of("b", 1, 1, "other")});
    const auto old = workers();
    std::string directory = "/v2";
    int can_run = 4;
    SUBCASE("the old release can still grow") {}
    SUBCASE("in place, only the running workers are left") {
        directory = "/v1";
        can_run = 2;
    }
    broken.insert(directory);
    const int generation = deploy(directory);
    run(2);
    CHECK(app().refused.generation == generation);
    CHECK(app().refused.error == "in the pool main, it broke");
    CHECK(app().current.id == 1);
    push("a", 9, 10);
    run(2);
    CHECK(running() == can_run);
    CHECK(std::ranges::includes(workers(), old));

    broken.clear();
    CHECK(restart_returns(deploy(directory), 2));
    CHECK(app().refused.generation == 0);
}

TEST_CASE_FIXTURE(Running, "deploy: requests made during one proof share the next") {
    start({pool_of("a", 1, 1)});
    SUBCASE("after a good release") {}
    SUBCASE("after a broken one") {
        broken.insert("/v2");
    }
    const int first = deploy("/v2");
    const int second = deploy("/v3");
    CHECK(second > first);
    CHECK(deploy("/v4") == second);
    CHECK(restart_returns(second, 1));
    CHECK(app().current.launch.directory == "/v4");
    CHECK(boots.size() == 3);
}

TEST_CASE("deploy: a queue:restart stamp counts once, and not if it was there at the start") {
    App app;
    CHECK(!is_new_stamp(app, "100"));
    CHECK(is_new_stamp(app, "200"));
    CHECK(!is_new_stamp(app, "100"));
    CHECK(!is_new_stamp(app, "200"));
    CHECK(!is_new_stamp(app, ""));
    App unstamped;
    CHECK(!is_new_stamp(unstamped, ""));
    CHECK(is_new_stamp(unstamped, "100"));
}

TEST_CASE_FIXTURE(Running, "reload: touches only what changed") {
    start({pool_of("a", 2, 2), pool_of("b", 1, 1, "other")});
    push("a", 100, 1);
    run(0.5);
    const auto before = workers();
    std::size_t kept = 3;
    Lines expected;
    SUBCASE("nothing") {}
    SUBCASE("size") {
        edited().min_workers = edited().max_workers = 4;
        expected = {"shop/main: workers 2 -> 4"};
    }
    SUBCASE("queues and balance") {
        edited().queues.insert(edited().queues.begin(), {"c"});
        edited().balance = config::Balance::priority;
        expected = {"shop/main: queues changed; balance auto -> priority"};
    }
    SUBCASE("limits") {
        edited().max_jobs = 500;
        expected = {"shop/main: limits changed"};
    }
    SUBCASE("worker options") {
        edited().work.tries = 3;
        expected = {"shop/main: worker options changed, so its workers are replaced"};
        kept = 1;
    }
    SUBCASE("a removed pool") {
        file.apps[0].pools.pop_back();
        expected = {"shop/other: removed; its workers finish their jobs"};
        kept = 2;
    }
    SUBCASE("env") {
        file.apps[0].launch.env["A"] = "b";
        expected = {"shop: directory, user, php, env or share_opcache changed, so it is deployed"};
        kept = 0;
    }
    CHECK(load(file).lines == expected);
    run(3);
    const auto is_kept = [&](WorkerId id) { return id <= before.back(); };
    CHECK(std::ranges::count_if(workers(), is_kept) == kept);
    CHECK(running("a") == edited().max_workers);
    CHECK(app().pools.size() == file.apps[0].pools.size());
}

TEST_CASE_FIXTURE(Running, "reload: a refused change is tried again by the next reload") {
    start({pool_of("a", 1, 1)});
    broken.insert("/v1");
    file.apps[0].launch.env["A"] = "b";
    load(file);
    run(1);
    broken.clear();
    CHECK(load(file).deploys.contains("shop"));
    CHECK(load(file).deploys.empty());
    run(1);
    CHECK(app().current.launch.env.contains("A"));
}

TEST_CASE_FIXTURE(Running, "reload: a new max_jobs reaches running workers, within their queue's cap") {
    auto main = pool_of("a", 3, 3);
    main.queues[0].max_workers = 1;
    main.queues.push_back({"b"});
    start({main});
    push("a", 10, 1);
    run(0.5);
    edited().max_jobs = 2;
    load(file);
    run(15);
    CHECK(finished == 10);
    for (const auto& job : started)
        CHECK(std::ranges::count(started, job.worker, &ModelJob::worker) <= 2);
}

TEST_CASE_FIXTURE(Running, "reload: a long job from a removed queue does not hold up the others") {
    start({pool_of("a", 1, 3)});
    push("a", 1, 50);
    run(1);
    edited().queues = {{"b"}};
    load(file);
    push("b", 1, 0.1);
    run(1);
    CHECK(finished == 1);
}

TEST_CASE_FIXTURE(Running, "reload: a removed app finishes its jobs, and is then forgotten") {
    start({pool_of("a", 2, 2)});
    push("a", 3, 5);
    run(1);
    CHECK(load({}).lines == Lines{"shop: removed; its workers finish their jobs"});
    run(6);
    CHECK(finished == 2);
    CHECK(host.apps.empty());
}

TEST_CASE_FIXTURE(Running, "scale: takes effect at once, and lasts until the next reload") {
    start({pool_of("a", 1, 2)});
    scale(pool(), 4, 4);
    run(2);
    CHECK(workers().size() == 4);
    load(file);
    run(1);
    CHECK(workers().size() == 1);
    CHECK(!pool().scaled);
}

TEST_CASE_FIXTURE(Running, "pause: running jobs finish, and none starts until resume") {
    start({pool_of("a", 2, 2)});
    push("a", 4, 5);
    run(1);
    pool().paused = true;
    load(file);
    run(20);
    CHECK(finished == 2);
    CHECK(workers().empty());
    pool().paused = false;
    run(2);
    CHECK(running() == 2);
}

TEST_CASE_FIXTURE(Running, "survivors: count against the caps until they are gone") {
    file = host_of({pool_of("a,b", 2, 2)});
    std::string owner = "shop";
    SUBCASE("the pool's") {}
    SUBCASE("the queue's") {
        edited().max_workers = 5;
        edited().queues[0].max_workers = 2;
    }
    SUBCASE("the host's, from an app that is no longer configured") {
        file.max_workers = 2;
        owner = "gone";
    }
    load(file);
    const WorkerRef ref = survivor(owner, "a");
    push("a", 10, 20);
    run(2);
    CHECK(running() == 1);
    CHECK(ref.worker->killed == Reason::none);
    worker_gone(host, ref, Reason::detached, "", now);
    run(1);
    CHECK(running() == 2);
    CHECK(host.apps.size() == 1);
}

TEST_CASE_FIXTURE(Running, "queues: a pool that lists none serves the connection's default") {
    auto main = pool_of("a", 1, 1);
    main.queues.clear();
    start({main});
    connection_resolved({app(), pool()}, "redis", "", "jobs");
    push("jobs", 1, 0.01);
    run(0.1);
    CHECK(finished == 1);
}

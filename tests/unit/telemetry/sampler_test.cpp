// The charts' levels, taken from a modelled host.

#include "telemetry/statistics/sampler.hpp"

#include <doctest/doctest.h>

#include "base/archive.hpp"
#include "policy/queue_totals.hpp"
#include "policy/simulation/world.hpp"
#include "telemetry/handover.hpp"
#include "telemetry/statistics/views.hpp"

using namespace drover;
using namespace drover::test;

namespace {

struct SampledWorld : World {
    using World::World;

    static constexpr Seconds epoch = 1'900'000'000;

    telemetry::Statistics statistics;
    telemetry::Sampler sampler{host, statistics};

    void watch(Seconds span, Seconds tick = 1) {
        for (const Seconds end = now + span; now < end;) {
            run(tick);
            sampler.review(now, epoch + now);
        }
    }

    Json figures(std::size_t window = 0, const std::string& queue = "") {
        const telemetry::Selection selection{.apps = {"shop"}, .queue = queue};
        return statistics_view(statistics, selection, window, {now, epoch + now, now - 1000})["apps"][0];
    }

    Json latest(const char* line, const std::string& queue = "") {
        return figures(0, queue)["series"][line].back();
    }
};

} // namespace

TEST_CASE_FIXTURE(SampledWorld,
                  "charts: a queue that two pools serve counts once, unless their connections differ") {
    load(host_of({pool_of("shared,own", 0, 0), pool_of("shared", 0, 0, "second")}));
    push("shared", 50, 1);
    push("own", 40, 1);
    watch(10);
    CHECK(policy::queue_totals(app()).ready == 90);
    CHECK(latest("waiting") == 90);
    CHECK(latest("waiting", "shared") == 50);
    CHECK(started.empty());

    policy::connection_resolved({app(), pool("second")}, "other", "elsewhere", "default");
    watch(5);
    CHECK(latest("waiting") == 140);
    CHECK(latest("waiting", "shared") == 100);
}

TEST_CASE("charts: no more jobs are shown running than there are workers") {
    for (unsigned seed = 1; seed <= 5; ++seed) {
        SampledWorld world(seed);
        world.load(host_of({pool_of("a,b,c", 3, 3), pool_of("d,e", 3, 3, "second")}));
        for (int round = 0; round < 12; ++round) {
            world.push(std::string(1, static_cast<char>(world.pick('a', 'e'))), 3, world.uniform(1, 2));
            world.watch(2);
        }
        const Json series = world.figures(1)["series"];
        CHECK(series["running"].back() >= 1);
        for (std::size_t i = 0; i < series["time"].size(); ++i)
            CHECK(series["running"][i] <= series["workers"][i]);
    }
}

TEST_CASE_FIXTURE(SampledWorld, "charts: an outage, and the time without a master, are not zero") {
    load(host_of({pool_of("a", 0, 0)}));
    push("a", 40, 1);
    watch(10);
    set_broker(false);
    watch(12);
    CHECK(latest("waiting").is_null());
    CHECK(latest("waiting", "a").is_null());
    CHECK(latest("workers") == 0);
    set_broker(true);
    watch(60, 5.3);
    CHECK(latest("waiting") == 40);
    CHECK(figures()["unwatched_seconds"] == 0);
    CHECK(figures()["series"]["workers"].front().is_null());
    CHECK(figures(2)["covers_window"] == false);
    CHECK(figures(2)["known_seconds"].get<double>() == doctest::Approx(now - 1001).epsilon(0.03));

    run(60);
    watch(5);
    CHECK(figures()["unwatched_seconds"].get<double>() == doctest::Approx(55).epsilon(0.1));
    watch(300, 5);
    CHECK(figures()["covers_window"] == true);
}

TEST_CASE("charts: the levels that version 0.1.0 hands over are kept") {
    telemetry::Statistics old;
    old.sample({"shop", "main", ""}, {.workers = 2}, 100, 0);
    old.sample({"shop", "main", "a"}, {.waiting = 7, .running = 2}, 100, 0);
    old.sample({"shop", "main", "b"}, {.waiting = 5, .running = 2}, 100, 0);
    Json handover = Archive::write(old);
    handover.erase("statistics_layout");
    const auto statistics = Archive::read<telemetry::Statistics>(handover);
    const Json app = statistics_view(statistics, {.apps = {"shop"}}, 0, {104, 104, 50})["apps"][0];
    CHECK(Json{app["series"]["waiting"].back(), app["series"]["running"].back()} == Json{12, 2});
}

TEST_CASE("a pool that starts paused boots one worker to find its queues, and that takes no job") {
    World world;
    world.load(host_of({pool_of("a", 2, 2)}));
    world.pool().paused = true;
    world.push("a", 12, 1);
    world.run(30);
    CHECK(policy::queue_totals(world.app()).ready == 12);
    CHECK(world.workers().empty());
    CHECK(world.started.empty());
    const auto boots = world.boots.size();
    world.run(30);
    CHECK(world.boots.size() == boots);
}

TEST_CASE(
    "a pool without workers that cannot boot to find its queues is not failing, and tries again seldom") {
    World world;
    world.broken = {"/v1"};
    world.load(host_of({pool_of("a", 0, 0)}));
    world.run(70);
    CHECK(world.pool().exits[policy::Reason::boot_failed] == 3);
    CHECK(world.pool().boot_failures == 0);
    CHECK(policy::queue_totals(world.app()).unknown_queues == 1);
    world.broken.clear();
    world.run(30);
    CHECK(policy::queue_totals(world.app()).unknown_queues == 0);
}

TEST_CASE_FIXTURE(SampledWorld, "charts: a pool that version 0.1.0 has handed over still shares its queue") {
    load(host_of({pool_of("shared", 0, 0), pool_of("shared", 0, 0, "second")}));
    push("shared", 50, 1);
    watch(5);
    pool().connection = pool("second").connection = "redis";
    policy::connection_resolved({app(), pool()}, "redis", "cache:6379/0/queues:", "default");
    CHECK(policy::queue_totals(app()).ready == 50);
}

TEST_CASE_FIXTURE(SampledWorld, "charts: an outage gives no idle queue a series") {
    load(host_of({pool_of("a,b,c", 0, 0)}));
    watch(5);
    set_broker(false);
    watch(12);
    CHECK(latest("waiting", "b").is_null());
    CHECK(statistics.queues.empty());
}

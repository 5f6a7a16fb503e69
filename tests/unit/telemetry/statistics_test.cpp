#include <algorithm>
#include <cmath>
#include <random>

#include <doctest/doctest.h>

#include "policy/scaling/backlog.hpp"
#include "telemetry/statistics/views.hpp"

using namespace drover;

namespace {

telemetry::JobRun run_at(Seconds now, const std::string& name = "Job", const std::string& queue = "default") {
    return {.app = "shop", .pool = "main", .queue = queue, .name = name, .ended = now, .run = 0.2};
}

Json app_view(const telemetry::Statistics& statistics, std::size_t window, Seconds now) {
    return statistics_view(statistics, {.apps = {"shop"}}, window, {now, now, now})["apps"][0];
}

} // namespace

TEST_CASE("statistics: a percentile is within a tenth of the true one") {
    for (unsigned seed = 1; seed <= 50; ++seed) {
        std::mt19937 random(seed);
        std::lognormal_distribution<Seconds> spans(static_cast<double>(seed % 8) - 3, 1);
        std::array<telemetry::Histogram, 3> parts;
        std::vector<Seconds> all;
        for (std::size_t i = 0; i < 1000; ++i)
            parts.at(i % 3).add(all.emplace_back(spans(random)));
        telemetry::Distribution distribution;
        for (const auto& part : parts)
            distribution.add(part);
        std::ranges::sort(all);
        for (const std::size_t percent : {50U, 95U, 99U})
            CHECK(std::abs(distribution.percentile(static_cast<double>(percent)) / all[10 * percent - 1] -
                           1) < 0.1);
        CHECK(distribution.percentile(100) == all.back());
    }
}

TEST_CASE("statistics: each window holds its own span, and two days take no more room than one") {
    telemetry::Statistics statistics;
    const Seconds end = 2 * 86'400 - 1;
    for (int second = 0; second <= end; second += 5) {
        statistics.sample({"shop", "", ""}, {}, second, second + 1);
        statistics.count(run_at(second));
    }
    CHECK(app_view(statistics, 0, end)["jobs"]["done"] == 60);
    CHECK(app_view(statistics, 1, end)["jobs"]["done"] == 720);
    CHECK(app_view(statistics, 2, end)["jobs"]["done"] == 17'280);
    CHECK(app_view(statistics, 1, end)["per_minute"].get<double>() == doctest::Approx(12).epsilon(0.01));
    CHECK(app_view(statistics, 0, end)["run_seconds"]["p95"] == 0.2);
    CHECK(app_view(statistics, 0, end + 301)["jobs"]["done"] == 0);
    const auto& slots = statistics.queues.begin()->second.slots;
    CHECK(slots[0].size() + slots[1].size() + slots[2].size() == 168);
    CHECK(statistics.recent.size() == 1000);
    statistics.forget_old(end + 86'400);
    CHECK(statistics.queues.size() + statistics.classes.size() + statistics.totals.size() == 0);
}

TEST_CASE("statistics: names past the cap are counted together, and noise does not push out a deploy") {
    telemetry::Statistics statistics;
    statistics.add_to_timeline({.text = "deployed", .topic = Topic::deploy});
    for (int i = 0; i < 5000; ++i) {
        statistics.count(run_at(10, "Job" + std::to_string(i), "tenant-" + std::to_string(i)));
        statistics.add_to_timeline({.topic = Topic::scale});
    }
    CHECK(statistics.queues.size() + statistics.classes.size() + statistics.totals.size() == 601 + 601 + 201);
    CHECK(app_view(statistics, 0, 10)["jobs"]["done"] == 5000);
    statistics.count({.app = "shop2", .pool = "main", .queue = "own", .name = "Own", .ended = 10});
    CHECK(statistics.classes.contains({"shop2", "", "Own"}));
    CHECK(statistics.timeline.size() == 1000);
    CHECK(statistics.timeline.front().text == "deployed");
}

TEST_CASE("statistics: a wait is estimated from depth, whether the reading or the worker tells first") {
    policy::Backlog backlog;
    backlog.read(2, 100);
    backlog.read(3, 110);
    CHECK(backlog.take(120) == 20);
    backlog.read(1, 121);
    CHECK(backlog.take(121) == 21);
    CHECK(backlog.oldest_wait(130) == 20);
    backlog.read(0, 131); // another host took it
    CHECK(backlog.take(140) == 0);
    for (int second = 1; second <= 1000; ++second)
        backlog.read(second, 1000 + second);
    CHECK(backlog.arrivals.size() <= 32);
    CHECK(backlog.oldest_wait(2000) == 999);
    backlog.read(500, 2000);
    CHECK(std::abs(backlog.oldest_wait(2000) - 500) < 70);
}

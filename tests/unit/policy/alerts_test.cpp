#include <doctest/doctest.h>

#include "base/text.hpp"
#include "policy/alerts.hpp"
#include "policy/simulation/world.hpp"
#include "telemetry/statistics/statistics.hpp"

using namespace drover;
using namespace drover::test;

namespace {

struct Watched : World {
    policy::Alerts alerts;
    policy::Programs programs;
    policy::Schedules schedules;
    telemetry::Statistics statistics;

    /// The notices of the next `seconds`, as in "+max_wait shop/main/a".
    std::string notices(int seconds, int done_each_second = 0, int failed_each_second = 0) {
        std::vector<std::string> told;
        for (int second = 0; second < seconds; ++second) {
            run(1);
            for (int i = 0; i < done_each_second + failed_each_second; ++i)
                statistics.count({.app = "shop",
                                  .outcome = i < done_each_second ? JobOutcome::done : JobOutcome::failed,
                                  .ended = now});
            const policy::AlertSources sources{.host = host,
                                               .programs = programs,
                                               .schedules = schedules,
                                               .outcomes =
                                                   [&](const policy::App& app, policy::Period period) {
                                                       return statistics.recent_outcomes(app.config.name,
                                                                                         period, now);
                                                   },
                                               .outage = [](const PoolId&) { return policy::Outage{}; },
                                               .unix_time = now};
            for (const auto& [alert, firing] : policy::review_alerts(alerts, sources, now))
                told.push_back(std::string(firing ? "+" : "-") + name_of(alert.kind) + " " + alert.subject);
        }
        return join(told, ", ");
    }
};

} // namespace

TEST_CASE_FIXTURE(Watched,
                  "alerts: a pattern's backlog fires once, and neither a dip nor an outage resolves it") {
    auto main = pool_of("tenant-*", 1, 1);
    main.queues[0].max_backlog = 5;
    load(host_of({main}));
    run(1);
    push("tenant-1", 8, 1);
    push("tenant-2", 8, 1);
    CHECK(notices(12) == "+max_backlog shop/main/tenant-*");
    push("tenant-1", 8, 1);
    CHECK(notices(1).empty());
    set_broker(false);
    CHECK(notices(60).empty());
    set_broker(true);
    CHECK(notices(60) == "-max_backlog shop/main/tenant-*");
}

TEST_CASE_FIXTURE(Watched, "alerts: failures fire on a rise, and resolve only when that is over") {
    load(host_of({pool_of("a", 0, 1)}));
    const auto usual = [&] { return notices(3600, 9, 1); };
    CHECK(usual() == "+failures shop, -failures shop"); // at first nothing shows what is usual
    CHECK(usual().empty());
    CHECK(notices(7200, 5, 5) == "+failures shop");
    CHECK(usual() == "-failures shop");
}

TEST_CASE_FIXTURE(Watched, "alerts: a crash loop fires once, and resolves when workers boot") {
    load(host_of({pool_of("a", 1, 1)}));
    broken.insert(app().current.launch.directory);
    CHECK(notices(600) == "+crash_loop shop/main");
    broken.clear();
    CHECK(notices(600) == "-crash_loop shop/main");
}

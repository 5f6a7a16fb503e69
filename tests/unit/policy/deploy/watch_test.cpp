// Watched deploys, and rollbacks.

#include <algorithm>

#include <doctest/doctest.h>

#include "policy/deploy/rollback.hpp"
#include "policy/deploy/verdict.hpp"
#include "policy/deploy/watch.hpp"
#include "policy/simulation/world.hpp"

using namespace drover;
using namespace drover::test;

namespace {

struct WithWatch : World {
    config::Config file = host_of({pool_of("a", 4, 30)});

    explicit WithWatch(unsigned seed = 1) : World(seed) {}

    /// Gives two classes a record on the first release.
    void start() {
        link = "/v1";
        load(file);
        push_class("Charge", 70, 0.01);
        push_class("Mail", 70, 0.01);
        run(3);
    }

    policy::Result watch(const std::string& release, Seconds length = 10) {
        link = release;
        const policy::Deploys deploys{{"shop", policy::request_watched_deploy(app(), release, length, now)}};
        plan();
        const auto result = [&] { return policy::watched_deploy_result(host, deploys, false); };
        REQUIRE(run_until([&] { return result().has_value(); }, length + 30));
        return result().value_or(policy::Result());
    }

    /// A watch blames Charge on /v2, which goes on serving because /v1 is gone.
    void serve_bad_release() {
        fails = [](const ModelJob& job) { return job.release == "/v2"; };
        deleted.insert("/v1");
        push_class("Charge", 200, 0.1);
        CHECK_FALSE(watch("/v2").succeeded);
    }

    void finish_all_jobs() {
        REQUIRE(run_until([&] { return unfinished() == 0; }, 60));
    }

    void roll_back() {
        policy::request_rollback(app(), std::string(app().releases.earlier.back()), link);
        run(3);
    }

    std::string release() { return app().current.launch.directory; }
};

bool says(const policy::Result& result, const std::string& part) {
    return result.text.find(part) != std::string::npos;
}

} // namespace

TEST_CASE("watch: a release whose jobs throw fails at most 10, however many workers it has") {
    for (unsigned seed = 1; seed <= 6; ++seed) {
        WithWatch world(seed);
        world.file.apps[0].pools[0].min_workers = seed % 2 == 0 ? 30 : 2;
        world.start();
        world.fails = [&](const ModelJob& job) {
            return job.release == "/v2" && (seed > 3 || job.job_class == "Charge");
        };
        for (int i = 0; i < 600; ++i) {
            world.push_class("Charge", 1, 0.1);
            world.push_class("Mail", 1, 0.1);
        }
        const auto result = world.watch("/v2");
        CHECK_FALSE(result.succeeded);
        CHECK(says(result, "the workers are back on /v1"));
        CHECK(says(result, "declined"));
        CHECK(world.run_until([&] { return world.unfinished() == 0; }, 60));
        CHECK(world.failed <= 10);
        CHECK(world.app().current.instead_of == "/v2");
    }
}

TEST_CASE("watch: a class that failed before, always or now and then, is not the release's fault") {
    for (unsigned seed = 1; seed <= 10; ++seed) {
        WithWatch world(seed);
        const double share = seed <= 2 ? 1 : 0.02 * seed;
        world.fails = [&](const ModelJob& job) {
            return job.job_class == "Mail" && world.uniform(0, 1) < share;
        };
        world.start();
        world.push_class("Mail", 600, 0.1);
        const auto result = world.watch("/v2", 4);
        CHECK_MESSAGE(result.succeeded, result.text);
    }
}

TEST_CASE_FIXTURE(WithWatch, "watch: one that saw no job says so") {
    start();
    const auto result = watch("/v2");
    CHECK(result.succeeded);
    CHECK(says(result, "saw no job"));
}

TEST_CASE_FIXTURE(WithWatch, "watch: where there is no way back, it fails and the release serves") {
    start();
    fails = [](const ModelJob& job) { return job.generation > 1; };
    push_class("Charge", 2000, 0.1);
    SUBCASE("deployed in place") {
        CHECK(says(watch("/v1"), "deployed in place"));
    }
    SUBCASE("the release before is gone") {
        deleted.insert("/v1");
        CHECK(says(watch("/v2"), "/v1 does not boot"));
    }
    CHECK(run_until([&] { return unfinished() == 0; }, 60));
}

TEST_CASE_FIXTURE(WithWatch, "watch: a release's own failures do not excuse it") {
    start();
    fails = [](const ModelJob& job) { return job.generation > 1; };
    std::string bad = "/v2";
    SUBCASE("when the command is run again") {
        bad = "/v1";
        push_class("Charge", 200, 0.1);
        CHECK_FALSE(watch(bad).succeeded);
    }
    SUBCASE("when the code was deployed in place before the command") {
        bad = "/v1";
        deploy(bad);
        run(3);
        push_class("Charge", 100, 0.01);
        run(3);
    }
    SUBCASE("when the command comes long after the release") {
        link = bad;
        deploy(bad);
        run(3);
        push_class("Charge", 100, 0.01);
        run(700);
    }
    push_class("Charge", 2000, 0.1);
    const auto result = watch(bad);
    CHECK_FALSE(result.succeeded);
    CHECK(says(result, "and it still serves"));
    CHECK(release() == bad);
}

TEST_CASE_FIXTURE(WithWatch,
                  "watch: a release that was found bad excuses no later one, until it has recovered") {
    start();
    bool is_mended = false;
    fails = [&](const ModelJob& job) { return job.release == "/v3" || (job.release == "/v2" && !is_mended); };
    deleted.insert("/v1");
    push_class("Charge", 200, 0.1);
    CHECK_FALSE(watch("/v2").succeeded);
    run(700);
    SUBCASE("while it still fails") {}
    SUBCASE("once it is mended") {
        is_mended = true;
    }
    deploy("/v2");
    run(3);
    push_class("Charge", 100, 0.01);
    run(5);
    push_class("Charge", 2000, 0.1);
    CHECK_FALSE(watch("/v3").succeeded);
    CHECK(release() == (is_mended ? "/v2" : "/v3"));
}

TEST_CASE_FIXTURE(WithWatch, "watch: code that fails one job in five is found bad a second time") {
    start();
    int attempts = 0;
    fails = [&](const ModelJob&) { return ++attempts % 5 == 0; };
    for (int round = 0; round < 2; ++round) {
        push_class("Charge", 1000, 0.1);
        CHECK_FALSE(watch("/v1").succeeded);
        finish_all_jobs();
    }
}

TEST_CASE_FIXTURE(WithWatch, "watch: a blamed class does not take the other classes' records with it") {
    start();
    fails = [&](const ModelJob& job) { return job.job_class == "Charge" && app().current.id > 1; };
    push_class("Charge", 200, 0.1);
    CHECK_FALSE(watch("/v1").succeeded);
    push_class("Report", 70, 0.01);
    finish_all_jobs();

    fails = [](const ModelJob& job) { return job.release == "/v2"; };
    push_class("Report", 2000, 0.1);
    CHECK_FALSE(watch("/v2").succeeded);
}

TEST_CASE_FIXTURE(WithWatch, "watch: one that passes makes its release one to go back to") {
    start();
    serve_bad_release();
    finish_all_jobs();

    fails = [](const ModelJob&) { return false; };
    push_class("Charge", 10, 2);
    CHECK(watch("/v2").succeeded);

    fails = [](const ModelJob& job) { return job.release == "/v3"; };
    push_class("Charge", 2000, 0.1);
    CHECK_FALSE(watch("/v3").succeeded);
    CHECK(release() == "/v2");
}

TEST_CASE_FIXTURE(WithWatch,
                  "watch: a bad release excuses no class, not even one that it was not blamed for") {
    start();
    int mails = 0;
    fails = [&](const ModelJob& job) {
        return job.job_class == "Mail" ? ++mails % 2 == 0 : job.release == "/v1" && app().current.id > 1;
    };
    push_class("Charge", 200, 0.1);
    CHECK_FALSE(watch("/v1").succeeded);
    push_class("Mail", 100, 0.01);
    finish_all_jobs();

    push_class("Mail", 2000, 0.1);
    CHECK_FALSE(watch("/v2").succeeded);
}

TEST_CASE_FIXTURE(WithWatch, "watch: what failed on a release that was then mended excuses no later one") {
    start();
    serve_bad_release();
    push_class("Mail", 30, 0.01);
    finish_all_jobs();

    fails = [](const ModelJob& job) { return job.release == "/v3"; };
    push_class("Mail", 3, 2);
    SUBCASE("after a watch has passed") {
        push_class("Charge", 10, 2);
        CHECK(watch("/v2").succeeded);
    }
    SUBCASE("after the blamed class has recovered") {
        push_class("Charge", 100, 0.01);
    }
    finish_all_jobs();

    push_class("Mail", 2000, 0.1);
    CHECK_FALSE(watch("/v3").succeeded);
    CHECK(release() == "/v2");
}

TEST_CASE_FIXTURE(WithWatch,
                  "watch: a bad release is none to go back to, even after a restart of the master") {
    start();
    serve_bad_release();

    WithWatch next;
    next.link = "/v2";
    SUBCASE("which starts on that release") {}
    SUBCASE("which starts on a later one") {
        next.link = "/v3";
    }
    next.file.apps[0].launch.directory = next.link;
    next.load(next.file);
    policy::restore_releases(next.host, next.app(), policy::save_releases(app()), true, next.now);
    next.run(3);
    next.link = "/v3";
    next.deploy(next.link);
    next.run(3);
    CHECK(next.release() == "/v3");
    CHECK(next.app().releases.earlier == std::vector<std::string>{"/v1"});
}

TEST_CASE("watch: a class has recovered once it fails very seldom, or no more than it used to") {
    const policy::TrackRecords before{{"Charge", {.attempts = 64}},
                                      {"Mail", {.failures = 0b111110, .attempts = 64}}};
    CHECK(policy::is_healthy(before, "Charge", {.failures = 0b110, .attempts = 64}));
    CHECK_FALSE(policy::is_healthy(before, "Charge", {.failures = 0b1, .attempts = 64}));
    CHECK_FALSE(policy::is_healthy(before, "Charge", {.failures = 0b1111110, .attempts = 64}));
    CHECK(policy::is_healthy(before, "Mail", {.failures = 0b1111110, .attempts = 64}));
    CHECK_FALSE(policy::is_healthy(before, "Mail", {.failures = 0b11111111110, .attempts = 64}));
}

TEST_CASE_FIXTURE(WithWatch, "watch: restarts during an outage do not put it down to the next release") {
    start();
    fails = [](const ModelJob& job) { return job.job_class == "Charge"; };
    deploy("/v1");
    run(3);
    push_class("Charge", 20, 0.01);
    run(3);
    deploy("/v1");
    run(3);
    link = "/v2";
    deploy(link);
    run(3);
    push_class("Charge", 500, 0.1);
    CHECK(says(watch("/v2"), "was failing already"));
}

TEST_CASE_FIXTURE(WithWatch, "watch: a closure is judged though its line has moved") {
    start();
    push_class("Closure (web.php:10)", 20, 0.01);
    run(3);
    fails = [](const ModelJob& job) { return job.release == "/v2"; };
    push_class("Closure (web.php:11)", 2000, 0.1);
    CHECK(says(watch("/v2"), "the workers are back on /v1"));
}

TEST_CASE("watch: two failures just before a deploy excuse only the same kind of error") {
    policy::TrackRecords records;
    for (int i = 0; i < 50; ++i)
        policy::add_attempt(records, "Charge", {});
    for (int i = 0; i < 2; ++i)
        policy::add_attempt(records, "Charge", {policy::Ending::failed, "ConnectException: refused"});
    CHECK(policy::classes_to_blame(records, {{"Charge", {0, 11, "ConnectException: timed out"}}}, false)
              .empty());
    CHECK(policy::classes_to_blame(records, {{"Charge", {0, 11, "Error: no such method"}}}, false).size() ==
          1);
}

TEST_CASE_FIXTURE(WithWatch, "watch: a later deploy that is under way goes ahead of the rollback") {
    start();
    fails = [](const ModelJob& job) { return job.release == "/v2"; };
    link = "/v2";
    policy::request_watched_deploy(app(), link, 60, now);
    run(3);
    std::string expected = "/v3";
    SUBCASE("and boots") {}
    SUBCASE("unless it is refused") {
        broken.insert("/v3");
        expected = "/v1";
    }
    boot_time = 1;
    link = "/v3";
    deploy(link);
    push_class("Charge", 100, 0.01);
    REQUIRE(run_until([&] { return unfinished() == 0 && !app().is_deploying(); }, 30));
    CHECK(failed <= 10);
    CHECK(release() == expected);
    CHECK(app().current.instead_of == (expected == "/v1" ? "/v3" : ""));
    CHECK(std::ranges::count(app().releases.earlier, "/v2") == 0);
}

TEST_CASE_FIXTURE(WithWatch,
                  "rollback: it lasts through recycling, a reload and an upgrade, until the next deploy") {
    file.apps[0].follow_symlink = true;
    file.apps[0].pools[0].max_time = 2;
    start();
    link = "/v2";
    run(3);
    roll_back();
    file.apps[0].launch.env["N"] = "1";
    load(file);
    run(5);
    upgrade();
    run(10);
    CHECK(upgrades == 1);
    CHECK(release() == "/v1");
    CHECK(app().current.launch.env.contains("N"));
    SUBCASE("a deploy of the same link") {
        deploy(link);
    }
    SUBCASE("a new release") {
        link = "/v3";
    }
    SUBCASE("the link is turned back") {
        link = "/v1";
    }
    run(3);
    CHECK(release() == link);
    CHECK_FALSE(app().current.is_rollback());
}

TEST_CASE_FIXTURE(WithWatch,
                  "rollback: each goes one release further back, and none to another user's release") {
    start();
    for (const char* next : {"/v2", "/v3"}) {
        deploy(link = next);
        run(3);
    }
    const policy::Disk disk{.has_artisan = [&](const std::string& name) { return !deleted.contains(name); }};
    roll_back();
    CHECK(release() == "/v2");
    SUBCASE("again") {
        roll_back();
        CHECK(release() == "/v1");
        CHECK(app().current.instead_of == "/v3");
    }
    SUBCASE("its directory is gone") {
        deleted.insert("/v1");
    }
    SUBCASE("the app moves to another user") {
        file.apps[0].launch.user.uid = 77;
        load(file);
        run(3);
    }
    CHECK_FALSE(policy::obstacle_to_rollback(app(), disk).empty());
}

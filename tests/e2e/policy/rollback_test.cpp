// `restart --watch` and `rollback`.

#include <csignal>
#include <filesystem>

#include "os/files.hpp"
#include "support/fleet.hpp"
#include "support/holds.hpp"

using namespace e2e;

namespace {

/// A job that throws on the release `bad` alone.
const Json throws_on_bad{
    {"do", "php"},
    {"with",
     R"(usleep(20000); throw_if(\App\Provider::$release === 'bad', new \LogicException('no such column'));)"}};

} // namespace

TEST_CASE_FIXTURE(Site, "watch: a release whose jobs throw fails at most 10, and the one before serves") {
    start("main: {workers: 6}");
    dispatch(charges("before", 20, throws_on_bad));
    AWAIT(pool()["jobs"]["done"] == 20);
    must({"pause"});
    dispatch(charges("charge", 300, throws_on_bad));
    const auto bad = switch_to("bad");
    const auto watch = begin({"restart", "--watch", "50s"});
    AWAIT(logged("watching the jobs"));
    CHECK_HAS(drover({"restart", "--watch", "1s"}).text, "still being watched");
    CHECK_HAS(must({"releases"}), "releases/one");
    must({"resume"});

    CHECK(watch->wait() == 1);
    CHECK_HAS(watch->text(), "App\\Jobs\\ChargeTask failed");
    CHECK_HAS(watch->text(), "LogicException: no such column");
    AWAIT(ended("charge") + std::ssize(failed_jobs()) == 300);
    const Json failed = failed_jobs();
    CHECK(failed.size() <= 10);
    for (const Json& job : failed)
        CHECK_HAS(watch->text(), job["id"].get<std::string>());
    CHECK(run_job()["release"] == "one");
    CHECK(os::resolve(root + "/current") == bad);
    CHECK_HAS(must({"status"}), "ROLLED BACK");
    AWAIT(logged("alert rolled_back for shop"));
}

TEST_CASE_FIXTURE(Site, "watch: a class that was failing already passes, and so does a watch without a job") {
    start("main: {workers: 2}");
    const Json throws{{"do", "throw"}, {"with", "declined"}};
    dispatch(charges("before", 5, throws));
    AWAIT(pool()["jobs"]["failed"] == 5);
    switch_to("two");
    CHECK_HAS(must({"restart", "--watch", "1s"}), "saw no job");
    stream(charges("during", 2000, {{"do", "throw"}, {"with", "declined"}, {"every", 0.03}}));
    AWAIT(started("during") > 0);
    switch_to("three");
    CHECK_HAS(must({"restart", "--watch", "4s"}), "but was failing already");
    CHECK(run_job()["release"] == "three");
}

TEST_CASE_FIXTURE(
    Site, "rollback: it lasts until the next deploy, and holds a class that only the new release has") {
    SUBCASE("on Redis") {}
    SUBCASE("on a database") {
        dotenv["QUEUE_CONNECTION"] = "database";
    }
    app_keys = "follow_symlink: true";
    std::filesystem::remove(switch_to("one") + "/app/Jobs/ChargeTask.php");
    start("main: {workers: 2, max_jobs: 2}");
    CHECK_HAS(drover({"rollback"}).text, "no release before");
    const auto two = switch_to("two");
    AWAIT(app()["release"] == two && app()["deploying"] == false);
    CHECK_HAS(must({"rollback"}), "the app's symlink still leads to " + two);
    dispatch(charges("new", 5));
    AWAIT(held_jobs(app()) == 5);
    CHECK(app()["holds"][0]["reason"] == "rollback");

    app_keys += "\nenv: {CHANGED: yes}";
    configure("main: {workers: 2, max_jobs: 2}");
    must({"reload"});
    CHECK(run_job()["release"] == "one");
    must({"stop"});
    master->wait();
    start_master();
    for (int i = 0; i < 5; ++i)
        CHECK(run_job()["release"] == "one");
    CHECK(app()["rollback"]["instead_of"] == two);
    AWAIT(held_jobs(app()) == 5);

    must({"restart"});
    AWAIT(ended("new") == 5);
    CHECK(std::ranges::all_of(starts("new"), [](const Json& run) { return run["attempt"] == 1; }));
    CHECK(failed_jobs().empty());
    CHECK(app()["rollback"].is_null());
    std::filesystem::remove_all(root + "/releases/one");
    const auto refused = drover({"rollback"});
    CHECK(refused.status == 1);
    CHECK_HAS(refused.text, "releases/one, is no longer there");
}

TEST_CASE_FIXTURE(Fleet, "watch: in a fleet the others follow only once it has passed") {
    boot_all(2, "main: {workers: 1}");
    Json flow = charges("charge", 5000, throws_on_bad);
    flow["every"] = 0.02;
    stream(flow);
    AWAIT(app_on(hosts[0])["pools"][0]["jobs"]["done"] > 5);
    switch_to("bad");
    const auto refused = on(hosts[0], {"restart", "--fleet", "--watch", "50s"});
    CHECK(refused.status == 1);
    CHECK_HAS(refused.text, "no other host was restarted");
    CHECK(app_on(hosts[1])["generation"] == 1);
    const auto good = switch_to("good");
    CHECK(on(hosts[0], {"restart", "--fleet", "--watch", "2s"}).status == 0);
    for (const Host& host : hosts)
        CHECK(app_on(host)["release"] == good);
}

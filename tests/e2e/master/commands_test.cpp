#include <csignal>
#include <filesystem>

#include "os/files.hpp"
#include "os/users.hpp"
#include "support/site.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(Site, "TERM during a long job: no new job starts, and the master exits 0 after it") {
    start("main: {workers: 2, timeout: 1, kill_grace: 100ms}");
    hold("long", {{"timeout", 60}});
    master->signal(SIGTERM);
    AWAIT(status()["state"] == "stopping" && pool()["workers"].size() == 1);
    dispatch({{"id", "late"}});
    master->signal(SIGTERM);
    AWAIT(pool()["workers"][0]["job"]["seconds"] > 2);
    open("long");
    CHECK(master->wait() == 0);
    CHECK(finished("long") == false);
    CHECK(started("late") == 0);
}

TEST_CASE_FIXTURE(Site, "stop returns only after the last job, and a new master can start at once") {
    start("main: {workers: 1}");
    hold("last");
    const auto stop = begin({"stop"});
    AWAIT(status()["state"] == "stopping");
    CHECK(drover({"restart"}).status == 1);
    CHECK_FALSE(stop->has_exited());
    open("last");
    CHECK(stop->wait() == 0);
    CHECK(ended("last") == 1);
    std::filesystem::remove_all(root + "/run/state");
    CHECK(std::filesystem::is_empty(root + "/run"));
    CHECK(drover({"status"}).status == 3);
    CHECK(master->wait() == 0);
}

TEST_CASE_FIXTURE(Site, "stop --now and stop_timeout kill the job and hand it back") {
    start("main: {workers: 1, tries: 3, stop_timeout: 300ms}");
    hold("job");
    must({"stop", "--now"});
    CHECK(master->wait() == 0);
    start_master();
    AWAIT(started("job") == 2);
    must({"stop"});
    CHECK(master->wait() == 0);
    CHECK(logged("stop_timeout of 300ms"));
    open("job");
    start_master();
    AWAIT(ended("job") == 1);
    CHECK(starts("job").back()["attempt"] == 3);
}

TEST_CASE_FIXTURE(Site, "a reload from 2 to 4 keeps the busy two, and an invalid file changes nothing") {
    start("main: {workers: 2}, other: {queues: [other]}");
    const std::set old{hold("a"), hold("b")};
    const auto other = pids("", "other");
    configure("main: {workers: 4}, other: {queues: [other]}");
    CHECK_HAS(must({"reload"}), "shop/main: workers 2 -> 4");
    const auto grown = pids();
    CHECK(grown.size() == 4);
    CHECK(std::ranges::includes(grown, old));

    configure("main: {workers: 1, max_jbos: 5}");
    const auto refused = drover({"reload"});
    CHECK(refused.status == 2);
    CHECK_HAS(refused.text, "max_jobs");
    master->signal(SIGHUP);
    AWAIT(count_in(log(), "reload refused") == 2);
    put(root + "/drover.yaml", "apps: [");
    CHECK(drover({"--socket", "run/drover.sock", "reload"}).status == 2);
    CHECK(pids() == grown);
    CHECK(pids("", "other") == other);
    configure("main: {workers: 4}");
    open("a");
    CHECK(finished("a") == false);
}

TEST_CASE_FIXTURE(Site, "a reload replaces only workers whose options changed, and drains a removed pool") {
    start("main: {workers: 1}, same: {queues: [same]}, gone: {queues: [gone]}");
    const auto same = pids("", "same");
    const auto before = pids();
    hold("last", {{"queue", "gone"}});
    configure("main: {workers: 1, tries: 2}, same: {queues: [same, more]}, new: {queues: [new]}");
    const auto said = must({"reload"});
    CHECK_HAS(said, "shop/gone: removed");
    CHECK_HAS(said, "shop/new: added");
    CHECK_FALSE(before.contains(run_job()["pid"]));
    CHECK(same.contains(run_job({{"queue", "more"}})["pid"]));
    run_job({{"queue", "new"}});
    open("last");
    CHECK(finished("last") == false);
    AWAIT(pool("gone").is_null());
    CHECK_HAS(must({"reload"}), "nothing has changed");

    app_keys = "env: {FLAVOUR: -edited}";
    configure("main: {workers: 1, tries: 2}");
    master->signal(SIGHUP);
    AWAIT(app()["generation"] == 2 && pool()["exits"].contains("deploy"));
    CHECK(run_job()["release"] == "one-edited");
}

TEST_CASE_FIXTURE(Site, "check and run refuse a misspelt key and a file without pools, by line") {
    configure("main: {max_worker: 3}");
    for (const char* command : {"check", "run"}) {
        const auto result = drover({command, "-c", "drover.yaml"});
        CHECK(result.status == 2);
        CHECK_HAS(result.text, "drover.yaml:8: ");
        CHECK_HAS(result.text, "`max_workers`");
    }
    configure("");
    const auto empty = drover({"-c", "drover.yaml", "check"});
    CHECK(empty.status == 2);
    CHECK_HAS(empty.text, "drover.yaml:8: apps.shop.pools: defines no pool");
    CHECK(drover({"frobnicate"}).status == 2);
    CHECK(drover({}).status == 2);
}

TEST_CASE_FIXTURE(Site, "a scale lasts until the next reload, and a pause until resume, across masters") {
    start("main: {workers: 1}, other: {queues: [other]}");
    must({"scale", "shop/main", "3..5"});
    CHECK(pids().size() == 3);
    CHECK(drover({"scale", "shop/main", "5..3"}).status == 2);
    CHECK(drover({"scale", "shop", "2"}).status == 2);
    CHECK(drover({"pause", "shop/mian"}).status == 2);
    must({"reload"});
    AWAIT(pids().size() == 1);

    hold("running");
    must({"pause", "shop/main"});
    dispatch({{"id", "paused"}});
    open("running");
    CHECK(finished("running") == false);
    must({"stop"});
    CHECK(master->wait() == 0);
    start_master();
    run_job({{"queue", "other"}});
    CHECK(pool()["state"] == "paused");
    CHECK(started("paused") == 0);
    must({"resume", "shop"});
    finished("paused");
}

TEST_CASE_FIXTURE(Site, "status shows who is busy with what, and text from users stays text") {
    start("main: {queues: [défaut], workers: 2}");
    const int pid = hold("outer", {{"queue", "défaut"}, {"do", "sync"}});
    AWAIT(entries("after-sync").size() == 1);
    // The sync job inside has ended, which must not pass for the end of the outer one.
    run_job({{"queue", "défaut"}, {"do", "print"}, {"with", "red\x1b[31m"}});
    AWAIT(pids("busy") == std::set{pid});
    const auto table = must({"status"});
    CHECK_HAS(table, "App\\Jobs\\Task for ");
    CHECK_HAS(table, "défaut");
    CHECK(Json::parse(must({"status", "--json"}))["apps"][0]["pools"][0]["queues"][0]["running"] == 1);
    AWAIT(logged("error_log red"));
    CHECK_FALSE(logged("\x1b"));
}

TEST_CASE_FIXTURE(Site, "a second master is refused, and a stale socket is no obstacle") {
    start("main: {workers: 1}");
    const auto second = drover({"run"});
    CHECK(second.status == 1);
    CHECK_HAS(second.text, "already running");
    run_job();
    master->signal(SIGKILL);
    master->wait();
    CHECK(drover({"status"}).status == 3);
    start_master();
    run_job();
}

TEST_CASE_FIXTURE(Site, "with no file, run serves the app in its directory") {
    dotenv["REDIS_QUEUE"] = "orders";
    Child own({.argv = {current_binary(), "run", "--socket", root + "/run/own.sock"},
               .env = {{"STATE_DIRECTORY", root + "/run"}},
               .directory = release("one")});
    CHECK(run_job()["queue"] == "orders");
    own.signal(SIGINT);
    CHECK(own.wait() == 0);
}

TEST_CASE_FIXTURE(Site, "workers run as the app's user, who may restart and inspect that app alone") {
    NEEDS_ROOT();
    const auto own = os::find_account("www-data").value();
    const auto stranger = os::find_account("nobody").value();
    app_keys = "user: www-data";
    top_keys = "include: other.yaml";
    put(root + "/other.yaml",
        fmt::format("apps: {{zoo: {{directory: {}, user: daemon, pools: {{main: {{queues: [zoo]}}}}}}}}",
                    release("zoo")));
    start("main: {workers: 1}");
    const Json seen = run_job({{"do", "inspect"}})["result"];
    CHECK(seen["uid"] == own.uid);
    CHECK(seen["groups"] == Json(own.groups));
    CHECK(seen["env"]["HOME"] == own.home);

    CHECK(drover({"restart"}, &own).status == 0);
    CHECK(Json::parse(drover({"status", "--json"}, &own).text)["apps"].size() == 1);
    CHECK_FALSE(contains(drover({"releases"}, &own).text, "zoo"));
    for (const Words& words : {Words{"restart", "zoo"},
                               {"status", "zoo"},
                               {"stop"},
                               {"reload"},
                               {"pause"},
                               {"scale", "shop", "9"},
                               {"upgrade"}}) {
        const auto result = drover(words, &own);
        CHECK(result.status == 1);
        CHECK_HAS(result.text, "permission denied");
    }
    CHECK_HAS(drover({"status"}, &stranger).text, "permission denied");
    CHECK(drover({"restart"}).status == 2);
    CHECK(status()["apps"][1]["generation"] == 1);
    must({"restart", "--all"});
    CHECK(status()["apps"][1]["generation"] == 2);
}

TEST_CASE_FIXTURE(Site, "the whole master runs as one unprivileged user") {
    SKIP_UNLESS(geteuid() == 0, "the other tests are unprivileged already");
    const auto user = os::find_account("www-data").value();
    REQUIRE(chown((root + "/run").c_str(), user.uid, user.gid) == 0);
    launch.user = &user;
    start("main: {workers: 1}");
    CHECK(run_job({{"do", "inspect"}})["result"]["uid"] == user.uid);
    CHECK(drover({"restart"}, &user).status == 0);
}

TEST_CASE_FIXTURE(Site, "a failed start names its step") {
    NEEDS_ROOT();
    app_keys = "user: www-data";
    configure("main: {}");
    std::filesystem::permissions(root + "/releases", std::filesystem::perms::owner_all);
    start_master();
    AWAIT(contains(problems(), "cannot enter " + root + "/releases/one: Permission denied"));
}

TEST_CASE_FIXTURE(Site, "a connection that cannot be served fails each reload, while the old workers stay") {
    start("main: {workers: 1}");
    const auto old = pids();
    configure("main: {workers: 1, connection: sync}");
    for (int again = 0; again < 2; ++again) {
        const auto result = drover({"reload"});
        CHECK(result.status == 1);
        CHECK_HAS(result.text, "[sync] keeps no queue");
    }
    CHECK(old.contains(run_job()["pid"]));
}

TEST_CASE_FIXTURE(Site, "short forms work where they are unambiguous, and slips are named") {
    start("main: {workers: 1}");
    CHECK_HAS(must({"scale", "2"}), "shop/main: scaled to 2 workers");
    CHECK_HAS(must({"pause", "main"}), "shop/main: paused");
    CHECK_HAS(drover({"statsu"}).text, "did you mean `status`?");
    CHECK_HAS(drover({"check", "--boot", "current", "shp"}).text, "no app is named `shp`");
    for (const auto& slip : {std::pair{"main: {queues: high default}", "put commas"},
                             {"main: {balance: false}", "is `priority`"},
                             {"main: {args: ${X}}", "in quotes"}}) {
        configure(slip.first);
        CHECK_HAS(drover({"check"}).text, slip.second);
    }
}

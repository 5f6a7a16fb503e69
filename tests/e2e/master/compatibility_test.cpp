// The last release beside this version: what it leaves running or stored must stay usable.

#include <csignal>

#include <fcntl.h>
#include <sys/stat.h>

#include "master/upgrade/handover.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "support/fleet.hpp"
#include "support/web.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(WebSite,
                  "released: its master upgrades to this one, and no job, pause or program notices") {
    NEEDS_RELEASE();
    binary = released_binary();
    dotenv["RETRY_AFTER"] = "3";
    app_keys = "fleet: true\nprograms: {clock: {command: sleep 1000}}";
    start("main: {workers: 2, tries: 5, sleep: 100ms}, held: {queues: [held]}");
    must({"pause", "held"});
    dispatch({{"id", "held"}, {"queue", "held"}});
    run_job();
    const int busy = hold("long", {{"do", "chatter"}});
    stream({{"id", "flow"}, {"count", 200}, {"every", 0.01}});
    AWAIT(started("flow") > 0);
    const auto program = [&] { return app()["programs"][0]["processes"][0]["pid"]; };
    const Json program_before = program();
    const auto workers = pids();
    const auto link_before = link();

    CHECK_FALSE(contains(must({"upgrade", current_binary()}), "warning"));
    binary = current_binary();
    CHECK(status()["version"] == DROVER_VERSION);
    CHECK(pids() == workers);
    CHECK(program() == program_before);
    CHECK(link() == link_before);
    CHECK(pool("held")["state"] == "paused");
    CHECK_HAS(must({"reload"}), "nothing has changed");
    AWAIT(ended("flow") == 200 && pool()["jobs"]["done"] == 201);
    CHECK(started("flow") == 200);
    AWAIT(contains(log().substr(log().find("upgraded from")), fmt::format("[{}]| chatter", busy)));

    // The workers still run the old bridge, and are renewed and handed back through it.
    AWAIT(os::now() > starts("long")[0]["at"].get<double>() + 5);
    kill(hold("killed"), SIGKILL);
    AWAIT(started("killed") == 2);
    open("killed");
    switch_to("two");
    must({"restart"});
    CHECK(run_job()["release"] == "two");
    open("long");
    CHECK(finished("long") == false);
    CHECK(started("held") == 0);
    must({"resume", "held"});
    finished("held");
}

// A key that is missing keeps its default without a word, so an upgrade alone would not show a renamed one.
TEST_CASE_FIXTURE(WebSite,
                  "released: each value in its handover is read, and written back under the same key") {
    NEEDS_RELEASE();
    binary = released_binary();
    app_keys =
        "fleet: true\nprograms: {clock: {command: sleep 1000}}\nenv: {A: b}\nalerts: {command: ['true']}";
    start("main: {workers: 2, fleet_max_workers: 5, max_jobs: 50}, held: {queues: [held, 'tenant-*']}");
    must({"pause", "held"});
    must({"pause", "--fleet", "held"});
    dispatch({{"id", "held"}, {"queue", "held"}});
    run_job({{"kind", "Tagged"}});
    must({"restart"});
    hold("long");
    switch_to("broken", "throw new Exception('no');");
    REQUIRE(drover({"restart"}).status == 1);
    AWAIT(logged("alert deploy_refused"));
    // The trial of a new binary gets the handover on its input.
    put(shared("recorder"), fmt::format("#!/bin/sh\ncat /dev/stdin >{}\n", shared("handover")));
    chmod(shared("recorder").c_str(), 0755);
    REQUIRE(drover({"upgrade", shared("recorder")}).status == 1);

    const os::Fd theirs(::open(shared("handover").c_str(), O_RDONLY | O_CLOEXEC));
    const os::Fd ours = drover::master::write_handover(drover::master::read_handover(theirs.get()));
    const auto decoded = [](const os::Fd& file) {
        return Json::from_cbor(os::read_file(file.get(), 1 << 24));
    };
    Json before = decoded(theirs);
    Json after = decoded(ours);
    REQUIRE(before.flatten().size() > 500);
    // The pools' series gain their queues' sums, and a series for the app. Their own figure is the workers.
    const auto take_workers = [](Json& handover) {
        std::set<Json> workers;
        for (const Json& series : std::exchange(handover["figures"]["pools"], Json())) {
            for (const Json& window : series[1]["slots"]) {
                for (const Json& slot : window)
                    workers.insert(Json{series[0], slot["number"], slot["levels"]["workers"]});
            }
        }
        return workers;
    };
    const auto old_workers = take_workers(before);
    CHECK_FALSE(old_workers.empty());
    CHECK(std::ranges::includes(take_workers(after), old_workers, std::less<Json>()));
    for (const Json& change : Json::diff(before, after))
        CHECK_MESSAGE(change["op"] == "add", change.dump());
}

TEST_CASE_FIXTURE(WebSite, "released: this master takes over its survivors, and opens its state") {
    NEEDS_RELEASE();
    binary = released_binary();
    dotenv["RETRY_AFTER"] = "4";
    app_keys = "fleet: true";
    start("main: {workers: 2, tries: 5, sleep: 100ms}, own: {queues: [own]}, all: {queues: [all]}");
    must({"pause", "own"});
    must({"pause", "--fleet", "all"});
    const auto link_before = link();
    const int survivor = hold("long");
    const int victim = hold("killed");
    master->signal(SIGKILL);
    master->wait();
    kill(victim, SIGKILL);
    redis.command({"DEL", "shop_drover:1:shop:pauses"});

    binary = current_binary();
    start_master();
    CHECK(pids("busy").contains(survivor));
    AWAIT(started("killed") == 2);
    CHECK(logged("handed back"));
    CHECK(link() == link_before);
    CHECK(pool("own")["state"] == "paused");
    AWAIT(pool("all")["fleet_paused"] == true);
    open("killed");
    AWAIT(os::now() > starts("long")[0]["at"].get<double>() + 7);
    open("long");
    CHECK(finished("long") == false);
    CHECK(failed_jobs().empty());
}

TEST_CASE_FIXTURE(Fleet, "released: one master of each version shares a cap, a pause and a deploy") {
    NEEDS_RELEASE();
    pools = "main: {min_workers: 0, max_workers: 3, fleet_max_workers: 2}";
    binary = released_binary();
    boot(hosts.emplace_back("old", meeting.port()));
    binary = current_binary();
    boot(hosts.emplace_back("new", meeting.port()));
    AWAIT(std::ranges::all_of(
        hosts, [&](const Host& host) { return app_on(host)["pools"][0]["fleet_hosts"] == 2; }));
    dispatch({{"id", "burst"}, {"count", 20}, {"do", "sleep"}, {"with", 0.2}});
    AWAIT(ended("burst") == 20);
    CHECK(most_at_once("burst") == 2);

    for (const std::size_t first : {0U, 1U}) {
        const Host& host = hosts[first];
        const Host& other = hosts[1 - first];
        INFO("through ", host.name);
        // Each takes both leases in turn, and the other then gets none.
        REQUIRE(on(other, {"pause"}).status == 0);
        hold(host.name + "-a");
        hold(host.name + "-b");
        dispatch({{"id", host.name + "-c"}});
        REQUIRE(on(other, {"resume"}).status == 0);
        AWAIT(app_on(other)["pools"][0]["queues"][0]["waiting"] == 1);
        const double resumed = os::now();
        AWAIT(os::now() > resumed + 1.5);
        CHECK(started(host.name + "-c") == 0);

        CHECK(on(host, {"pause", "--fleet"}).text == "new: paused\nold: paused\n");
        open(host.name + "-a");
        open(host.name + "-b");
        const auto release = switch_to(host.name);
        CHECK(on(host, {"restart", "--fleet"}).status == 0);
        CHECK(app_on(other)["release"] == release);
        CHECK(started(host.name + "-c") == 0);
        CHECK(on(other, {"resume", "--fleet"}).text == "new: resumed\nold: resumed\n");
        finished(host.name + "-c");
        CHECK(starts(host.name + "-c")[0]["release"] == host.name);
    }
    CHECK(most_at_once() == 2);
}

TEST_CASE_FIXTURE(Site, "released: this client says what to do when its master lacks a command") {
    NEEDS_RELEASE();
    binary = released_binary();
    start("main: {workers: 1}");
    binary = current_binary();
    CHECK_HAS(must({"status"}), "shop/main");
    must({"restart"});
    const auto reply = control::ask({root + "/run/drover.sock"}, {"of-a-later-version"});
    CHECK(reply.status == control::bad_usage);
    CHECK(reply.text ==
          "the running master, version 0.1.0, has no such command as `of-a-later-version`; this "
          "client is version " DROVER_VERSION ", so run `drover upgrade` first");
}

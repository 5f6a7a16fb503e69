// Pauses of a class or a queue, the breaker and rates.

#include <csignal>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "support/fleet.hpp"
#include "support/holds.hpp"
#include "support/web.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(WebSite, "holds: a breaker holds a failing class, shows it everywhere, and lets it back") {
    app_keys = "breaker: {retry: 200ms, max_retry: 2s}";
    start("main: {min_workers: 1, max_workers: 4, idle_timeout: 300ms}");
    dispatch(charges("charge", 200, {{"do", "throwUntil"}, {"with", "mended"}}));
    AWAIT(logged("alert breaker_open for shop/App\\Jobs\\ChargeTask"));
    run_job();
    AWAIT(pids().size() == 1 && held_jobs(app()) + started("charge") == 200);
    const Json hold = app()["holds"].at(0);
    CHECK(hold["reason"] == "breaker");
    CHECK(hold["class"] == charge_class);
    CHECK_HAS(hold["detail"].get<std::string>(), "RuntimeException: not yet");
    CHECK_HAS(must({"status"}), "class App\\Jobs\\ChargeTask");
    CHECK_HAS(must({"top"}), "held by breaker");
    CHECK_HAS(api("timeline").dump(), "the breaker holds");
    CHECK_HAS(
        fetch("/metrics").body,
        R"(drover_held_jobs{app="shop",reason="breaker",pool="",queue="",class="App\\Jobs\\ChargeTask")");

    must({"upgrade"});
    const double began = starts("charge")[0]["at"];
    // Ten, those that the other workers had begun, four quick tries, and then one every 2 s.
    CHECK(static_cast<double>(started("charge")) <= 10 + 4 + 4 + (os::now() - began) / 2);
    open("mended");
    SUBCASE("by itself") {}
    SUBCASE("by hand") {
        must({"resume", "--class", charge_class});
    }
    AWAIT(ended("charge") + std::ssize(failed_jobs()) == 200 && app()["holds"].empty());
    CHECK(started("charge") == 200);
}

TEST_CASE_FIXTURE(Site, "holds: a pause lasts through an upgrade and a new master, and --for ends one") {
    start("main: {queues: [default, mail], workers: 2}");
    must({"pause", "--class", charge_class});
    must({"pause", "shop/main", "--queue", "mail"});
    dispatch(charges("charge", 5));
    dispatch({{"id", "mail"}, {"queue", "mail"}, {"count", 5}});
    must({"upgrade"});
    AWAIT(held_jobs(app()) == 10);
    master->signal(SIGKILL);
    master->wait();
    start_master();
    run_job();
    AWAIT(held_jobs(app()) == 10);
    CHECK_HAS(must({"resume"}), "still: class App\\Jobs\\ChargeTask is paused");
    CHECK_HAS(must({"pause", "--class", charge_class, "--for", "1s"}), "stays so until it is resumed");
    CHECK(started("charge") + started("mail") == 0);
    must({"resume", "--queue", "mail"});
    must({"resume", "--class", "App\\*"});
    AWAIT(ended("charge") == 5 && ended("mail") == 5);

    for (const Words& what : {Words{"--class", charge_class}, Words{"--queue", "default"}, Words{}}) {
        Words command{"pause", "--for", "2s"};
        command.insert(command.end(), what.begin(), what.end());
        const double asked = os::now();
        must(command);
        CHECK(run_job({{"kind", "Charge"}})["at"] > asked + 2);
    }
}

TEST_CASE_FIXTURE(WebSite, "holds: a name that would hold nothing, or everything, is refused") {
    start("main: {workers: 1}");
    run_job({{"kind", "Charge"}});
    AWAIT(pool()["jobs"]["done"] == 1);
    for (const char* name :
         {"ChargeTask", "AppJobsChargeTask", "app\\jobs\\chargetask", "App/Jobs/Charge*"}) {
        const auto refused = drover({"pause", "--class", name});
        CHECK(refused.status == 2);
        CHECK_HAS(refused.text, "did you mean 'App\\Jobs\\ChargeTask'");
    }
    CHECK_HAS(drover({"pause", "--queue", "defualt"}).text, "it has default");
    CHECK(drover({"pause", "--class", ""}).status == 2);
    CHECK(drover({"pause", "--for", "soon"}).status == 2);
    CHECK(fetch("/api/pause", {"-H", bearer(), "-d", R"({"class": ""})"}).status == 400);
    CHECK(fetch("/api/pause", {"-H", bearer(), "-d", R"({"clas": "A"})"}).status == 400);
    CHECK_HAS(drover({"pause", charge_class}).text, "a class goes after --class");
    CHECK(app()["holds"].empty());
    CHECK(pool()["state"] == "running");
    CHECK_HAS(must({"pause", "--class", "App\\Jobs\\Unseen"}), "no such job has run");

    app_keys = R"(jobs: {App\Jobs\ChargeTask: {rate: 1/s}, App\Jobs\Chrage: {rate: 1/s}})";
    configure("main: {workers: 1}");
    const auto findings = drover({"doctor"}).text;
    CHECK_HAS(findings, "names App\\Jobs\\Chrage, and the app has no such class");
    CHECK(findings.find(charge_class) == std::string::npos);
}

TEST_CASE_FIXTURE(Site, "holds: chains, batches and unique jobs stay right, and a retryUntil still passes") {
    start("main: {workers: 2}");
    must({"pause", "--class", charge_class});
    must({"pause", "--class", "App\\Jobs\\UniqueTask"});
    php(R"($bus = app(\Illuminate\Bus\Dispatcher::class);
           $bus->chain([new Task('chain-0'), new ChargeTask('chain-1'), new Task('chain-2')])->dispatch();
           $bus->batch([new Task('batch-0'), new ChargeTask('batch-1')])->then(new Note('then', 'batch'))->dispatch();)");
    const long deadline = static_cast<long>(os::unix_time()) + 1;
    dispatch({{"id", "overdue"}, {"kind", "Charge"}, {"retryUntil", deadline}});
    dispatch({{"id", "unique"}, {"kind", "Unique"}});
    AWAIT(held_jobs(app()) == 4 && ended() == 2 && os::unix_time() > static_cast<double>(deadline + 1));
    dispatch({{"id", "unique"}, {"kind", "Unique"}});
    CHECK(entries("then").empty());

    must({"resume", "--class", "*"});
    AWAIT(ended("chain") == 3 && entries("then").size() == 1 && failed_jobs().size() == 1);
    finished("unique");
    CHECK(started("overdue") == 0);
    CHECK(entries("failed", "overdue").size() == 1);
}

TEST_CASE_FIXTURE(Site,
                  "holds: a rate holds through a deploy, a reload and an upgrade, and releases no job") {
    app_keys = R"(jobs: {App\Jobs\ChargeTask: {rate: 10/s}})";
    start("main: {min_workers: 1, max_workers: 4}");
    dispatch(charges("charge", 70));
    AWAIT(ended("charge") >= 10);
    switch_to("two");
    must({"restart"});
    configure("main: {min_workers: 2, max_workers: 4, tries: 2}");
    must({"reload"});
    must({"upgrade"});
    AWAIT(ended("charge") == 70);
    CHECK(most_within(starts("charge"), 1) <= 10);
    CHECK(started("charge") == 70);
    CHECK(pool()["jobs"]["released"] == 0);
}

TEST_CASE_FIXTURE(Fleet, "holds: a fleet shares a rate, a max_running and a class's pause") {
    app_keys = R"(jobs: {App\Jobs\ChargeTask: {rate: 6/s}, App\Jobs\TaggedTask: {max_running: 1}})";
    boot_all(2, "main: {workers: 2}");
    CHECK(on(hosts[0], {"pause", "--fleet", "--class", charge_class}).text == "h0: paused\nh1: paused\n");
    dispatch(charges("charge", 24));
    dispatch({{"id", "single"}, {"kind", "Tagged"}, {"count", 8}, {"do", "sleep"}, {"with", 0.1}});
    meeting.command({"FLUSHALL"});
    REQUIRE(on(hosts[1], {"stop"}).status == 0);
    boot(hosts[1]);
    AWAIT(ended("single") == 8 && held_jobs(app_on(hosts[1])) == 24);
    CHECK_HAS(on(hosts[1], {"resume", "--class", charge_class}).text, "the fleet's pause stays");
    CHECK_HAS(on(hosts[1], {"resume", "--fleet"}).text, R"(still: class App\Jobs\ChargeTask is paused)");
    CHECK(started("charge") == 0);
    REQUIRE(on(hosts[1], {"pause", "--class", charge_class}).status == 0);
    CHECK_HAS(on(hosts[1], {"resume", "--fleet", "--class", charge_class}).text, "is paused, by this host");
    CHECK(on(hosts[1], {"resume", "--class", charge_class}).status == 0);
    AWAIT(ended("charge") == 24);
    CHECK(most_within(starts("charge"), 1) <= 6);
    CHECK(most_at_once("single") == 1);

    const double asked = os::now();
    CHECK(on(hosts[0], {"pause", "--fleet", "--for", "3s"}).status == 0);
    CHECK(run_job()["at"] > asked + 2.9);

    // Without the fleet's Redis a limited class waits, and the others run.
    meeting.kill();
    AWAIT(std::ranges::all_of(hosts,
                              [&](const Host& host) { return !app_on(host)["fleet"]["problem"].is_null(); }));
    dispatch(charges("cut", 1));
    run_job();
    AWAIT(held_jobs(app_on(hosts[0])) == 1);
    CHECK(started("cut") == 0);
    meeting.start();
    finished("cut");
}

TEST_CASE_FIXTURE(Fleet, "holds: a host that starts anew waits out its earlier starts, and no longer") {
    app_keys = R"(jobs: {App\Jobs\ChargeTask: {rate: 3/8s}})";
    boot_all(1, "main: {workers: 1}");
    dispatch(charges("charge", 6));
    AWAIT(ended("charge") == 3);
    REQUIRE(on(hosts[0], {"stop"}).status == 0);
    boot(hosts[0]);
    AWAIT(ended("charge") == 6);
    CHECK(most_within(starts("charge"), 8) == 3);
    // A lease that lapses takes 10 s and a period.
    CHECK(most_within(starts("charge"), 17) == 6);
}

TEST_CASE_FIXTURE(Site,
                  "holds: the last release refuses the new options, and its workers give way to a hold") {
    NEEDS_RELEASE();
    binary = released_binary();
    start("main: {workers: 2}");
    binary = current_binary();
    for (const Words& command : {Words{"pause", "--class", charge_class}, Words{"pause", "--for", "1m"},
                                 Words{"restart", "--watch", "1s"}})
        CHECK_HAS(drover(command).text, "has no such command");
    CHECK(pool()["state"] == "running");
    must({"upgrade", current_binary()});
    must({"pause", "--class", charge_class});
    dispatch(charges("held", 5));
    run_job();
    AWAIT(held_jobs(app()) == 5);
    CHECK(started("held") == 0);
}

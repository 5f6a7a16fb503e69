#include <csignal>

#include "base/text.hpp"
#include "os/files.hpp"
#include "support/schedule.hpp"

using namespace e2e;

namespace {

const char* const three_kinds = R"(
    $schedule->command('chore back')->everyMinute()->runInBackground()->withoutOverlapping();
    $schedule->call($chore('tick'))->everyMinute()->name('tick');
    $schedule->command('chore front')->everyMinute()->withoutOverlapping();
    $schedule->call($chore('closure'))->everyMinute()->name('closure')->withoutOverlapping();
)";

Words mutexes_in(Redis& redis) {
    auto keys = split(std::string(trim(redis.command({"-n", "1", "keys", "*framework/schedule-*"}))), '\n');
    std::erase(keys, "");
    return keys;
}

void kill_task(const Json& start) {
    REQUIRE(kill(start["pid"], SIGKILL) == 0);
}

} // namespace

TEST_CASE_FIXTURE(Scheduled,
                  "schedule: no minute is missed or run twice through a deploy, an upgrade or a restart") {
    start_with(R"(
        $schedule->call($chore('tick'))->everyMinute()->name('tick');
        $schedule->call($chore('tokyo'))->dailyAt('21:02')->timezone('Asia/Tokyo')->name('tokyo');
        $schedule->call($chore('late'))->dailyAt('12:06')->name('late')->onOneServer();
        $schedule->call($chore('lost'))->dailyAt('12:10')->name('lost');
    )");
    run_minute(1, "tick");
    CHECK(starts("tick")[0]["forked"] == (forks() && php_has("ffi")));
    CHECK(starts("tick")[0]["parent"] == master->pid());
    CHECK(processes("schedule:").empty());

    switch_to("broken", "syntax error");
    CHECK(drover({"restart"}).status == 1);
    run_minute(2, "tick");
    CHECK(starts("tick")[1]["release"] == "first");
    deploy_tasks("second");
    must({"restart"});
    must({"reload"});
    must({"upgrade"});
    run_minute(3, "tick");
    CHECK(starts("tick")[2]["release"] == "second");

    master->signal(SIGKILL);
    master->wait();
    start_master();
    must({"stop"});
    set_clock(4);
    start_master();
    AWAIT(ended("tick") == 4 && is_resting());
    CHECK(minutes_of("tick") == Minutes{1, 2, 3, 4});

    // A short gap is made up by one run, and a long one is reported.
    must({"stop"});
    set_clock(8);
    start_master();
    AWAIT(ended("late") == 1 && is_resting());
    run_minute(30, "tick");
    AWAIT(has_alert("task_missed", "shop/lost"));
    CHECK(task("lost")["outcome"] == "missed");

    // After a step back, a task at a fixed time does not run again.
    set_clock(28);
    CHECK(task("tick")["outcome"] == "done");
    run_minute(31, "tick");
    CHECK(minutes_of("tick") == Minutes{1, 2, 3, 4, 8, 30, 31});
    CHECK(minutes_of("tokyo") == Minutes{2});
    CHECK(minutes_of("late") == Minutes{8});
    CHECK(started("lost") == 0);
}

TEST_CASE_FIXTURE(Scheduled,
                  "schedule: running tasks are left alone, delay no minute, and a stop waits for them") {
    hold_task("back");
    hold_task("front");
    hold_task("closure");
    start_with(three_kinds);
    set_clock(1);
    AWAIT(started("back") == 1 && started("front") == 1);
    set_clock(2);
    AWAIT(started("closure") == 1);
    CHECK(minutes_of("tick") == Minutes{1, 2});

    deploy_tasks("second");
    must({"restart"});
    CHECK_HAS(must({"releases"}), "releases/first");
    app_keys += "\nenv: {FLAVOUR: new}";
    configure("main: {workers: 1}");
    must({"reload"});
    must({"upgrade"});
    master->signal(SIGKILL);
    master->wait();
    start_master();
    AWAIT(app()["schedule"]["running"].size() == 3);
    set_clock(3);
    AWAIT(task("closure")["skips_in_a_row"] == 1);
    set_clock(5);
    AWAIT(has_alert("task_skipped", "shop/closure"));

    const auto stop = begin({"stop"});
    AWAIT(status()["state"] == "stopping");
    let_go("front");
    AWAIT(ended("front") == 1 && task("chore front")["last_run"]["outcome"] == "done");
    let_go("closure");
    AWAIT(task("closure")["last_run"]["outcome"] == "done" && processes("artisan schedule:run").empty());
    CHECK(app()["schedule"]["running"][0]["name"] == "chore back");
    let_go("back");
    CHECK(stop->wait() == 0);
    CHECK(mutexes_in(redis).empty());
    for (const char* id : {"back", "front", "closure"}) {
        REQUIRE(ended(id) == 1);
        CHECK(entries("end", id)[0]["interrupted"] == false);
    }
    CHECK(logged("closure says goodbye"));

    set_clock(6);
    start_master();
    AWAIT(ended("back") == 2 && ended("front") == 2 && ended("closure") == 2);
}

TEST_CASE_FIXTURE(Scheduled,
                  "schedule: a dead task's mutex is freed once its processes are gone, if it is its own") {
    start_with(three_kinds);

    // A command outlives schedule:run, and the task after it is never reached.
    hold_task("front");
    set_clock(1);
    AWAIT(started("front") == 1 && task("chore back")["outcome"] == "done");
    REQUIRE(kill(starts("tick")[0]["pid"], SIGKILL) == 0);
    AWAIT(task("closure")["outcome"] == "missed");
    CHECK(task("chore front")["outcome"] == "running");
    CHECK(mutexes_in(redis).size() == 1);
    let_go("front");
    AWAIT(logged("freed the overlap mutex of chore front") && is_resting());
    CHECK(mutexes_in(redis).empty());
    CHECK(task("chore front")["outcome"] == "done");

    // A closure dies beside a task in the background, and then the shells around that one do.
    hold_task("back");
    hold_task("closure");
    set_clock(2);
    AWAIT(started("closure") == 1 && started("back") == 2);
    kill_task(starts("closure")[0]);
    AWAIT(logged("freed the overlap mutex of closure"));
    CHECK_HAS(task("closure")["last_run"]["error"].dump(), "SIGKILL");
    const Words of_back = mutexes_in(redis);
    REQUIRE(of_back.size() == 1);
    const int back = starts("back")[1]["pid"];
    for (const int pid : processes("chore back")) {
        if (pid != back)
            kill(pid, SIGKILL);
    }
    AWAIT(processes("chore back") == std::set{back});
    CHECK(task("chore back")["outcome"] == "running");

    // By the time that it dies, its mutex is another host's.
    const std::string others = "s:5:\"other\";";
    redis.command({"-n", "1", "set", of_back[0], others});
    kill_task(starts("back")[1]);
    AWAIT(task("chore back")["outcome"] == "died");
    must({"stop"});
    CHECK(trim(redis.command({"-n", "1", "get", of_back[0]})) == others);
    redis.command({"-n", "1", "del", of_back[0]});

    set_clock(3);
    start_master();
    AWAIT(started("closure") == 2 && started("back") == 3);
    must({"stop", "--now"});
    CHECK(processes("chore").empty());
    CHECK(mutexes_in(redis).empty());

    // All is killed at once, and the runtime directory goes too, as when a container is replaced.
    let_go("back");
    set_clock(4);
    start_master();
    AWAIT(started("closure") == 3 && ended("back") == 2 && mutexes_in(redis).size() == 1);
    AWAIT(std::ranges::any_of(os::match_files(root, "run/state/schedule*"), [&](const std::string& file) {
        return contains(os::read_if_there(file), "\"task\":\"closure\"");
    }));
    master->signal(SIGKILL);
    master->wait();
    kill_task(starts("closure")[2]);
    AWAIT(processes("schedule:").empty());
    std::filesystem::remove_all(root + "/run/drover.sock.d");
    start_master();
    AWAIT(mutexes_in(redis).empty());
}

TEST_CASE_FIXTURE(
    Scheduled,
    "schedule: each outcome is listed and kept, with a failure's output, and a task runs on request") {
    for (const char* id : {"front", "back", "closure", "filed"})
        put(shared(std::string(id) + ".fail"), "");
    start_with(R"(
        $schedule->command('chore front --password=hunter2')->everyMinute();
        $schedule->command('chore back')->everyMinute()->runInBackground()
            ->onFailure(fn () => App\Journal::write('end', 'callback'));
        $schedule->command('chore filed')->everyMinute()->sendOutputTo(App\Journal::path('filed.log'));
        $schedule->call($chore('closure'))->everyMinute()->name('closure');
        $schedule->call(fn () => throw new DomainException('out of stock'))->everyMinute()->name('throws');
        $schedule->exec('(sleep 300 &) ; true -phunter2')->everyMinute()->name('daemon');
        $schedule->exec('cd / && true --one')->yearly();
        $schedule->exec('cd / && true --two')->yearly();
        $schedule->command('chore', ['listed'])->yearly()->sendOutputTo('/nowhere/log');
        $schedule->exec('kill -9 $$')->yearly()->name('killed');
        $schedule->call($chore('never'))->everyMinute()->name('never')->when(false);
        $schedule->call($chore('yearly'))->yearly()->name('yearly');
        $schedule->call($chore('staging'))->everyMinute()->name('staging')->environments('staging');
    )");
    CHECK(task("yearly")["expression"] == "0 0 1 1 *");
    CHECK_HAS(task("yearly")["next_run_at"].dump(), "-01-01T00:00:00");
    CHECK(task("closure")["outcome"].is_null());
    CHECK(task("staging").is_null());
    // Names that would be the same are told apart by the task, and not by its place in the list.
    CHECK(task("true #bbed")["command"] == "true");
    CHECK(task("true #cacd")["command"] == "true");

    run_minute(1, "callback");
    const std::string front = "chore front --password=*";
    for (const auto& name :
         {front, std::string("chore back"), std::string("chore filed"), std::string("closure")}) {
        const Json last = task(name)["last_run"];
        CHECK(last["outcome"] == "failed");
        CHECK_HAS(last["output"].dump(), "luck</b> for ");
        CHECK(last["output"].dump().size() < 3000);
    }
    CHECK(task("chore back")["last_run"]["error"] == "exited with status 3");
    CHECK(std::filesystem::file_size(shared("filed.log")) > 100'000);
    CHECK(task("throws")["last_run"]["error"] == "DomainException: out of stock");
    CHECK(task("daemon")["outcome"] == "done");
    CHECK(task("never")["outcome"].is_null());
    AWAIT(has_alert("task_failed", "shop/chore back"));

    const auto table = must({"schedule"});
    CHECK_HAS(table, "NEXT RUN");
    CHECK_HAS(table, "out of stock");
    const auto history =
        must({"jobs", "--state", "ended", "--queue", "(schedule)", "--error", "luck", "--json"});
    CHECK(Json::parse(history)["jobs"].size() == 4);
    const auto metrics = control::ask({root + "/run/drover.sock"}, {"metrics"}).text;
    CHECK_HAS(metrics, R"(drover_task_runs_total{app="shop",task="throws",outcome="failed"} 1)");
    for (const auto& text : {table, history, metrics, log(), status().dump()}) {
        CHECK_FALSE(contains(text, "hunter2"));
        CHECK_FALSE(contains(text, "\x1b"));
    }

    CHECK_HAS(must({"schedule", "run", "yearly"}), "yearly is done");
    CHECK(ended("yearly") == 1);
    const auto failed = drover({"schedule", "run", "chore", "back"});
    CHECK(failed.status == 1);
    CHECK_HAS(failed.text, "luck</b> for back");
    CHECK_HAS(drover({"schedule", "run", "chore"}).text, "fits several tasks");
    CHECK_HAS(drover({"schedule", "run", "nothing"}).text, "no task is named `nothing`");
    CHECK(started("closure") == 1);
    CHECK_HAS(drover({"schedule", "run", "chore", "listed"}).text, "cannot write to /nowhere/log");
    CHECK_HAS(drover({"schedule", "run", "killed"}).text, "killed died");

    // What a task has left behind holds up no stop, and goes with the master.
    must({"stop"});
    CHECK(processes("sleep").empty());
    start_master();
    CHECK(task("throws")["outcome"] == "failed");

    // Neither one pool's environment nor the app's PATH changes what runs.
    app_keys += "\nenv: {PATH: /nowhere}\nphp: " + os::find_program("php", {}, "/").value_or("");
    configure("main: {workers: 1}, other: {workers: 1, args: [--env=staging]}");
    put(root + "/current/.env.staging", os::read_if_there(root + "/current/.env"));
    must({"reload"});
    CHECK(task("staging").is_null());
    CHECK_HAS(drover({"schedule", "run", "chore front"}).text, "luck</b> for front");
}

TEST_CASE_FIXTURE(
    Scheduled, "schedule: a minute waits for an app that cannot boot, and maintenance mode stays Laravel's") {
    tasks = R"($schedule->call($chore('tick'))->everyMinute()->name('tick');
               $schedule->call($chore('always'))->everyMinute()->name('always')->evenInMaintenanceMode();)";
    const auto release = deploy_tasks("first");
    configure("");
    start_master();
    run_minute(1, "always");
    put(release + "/storage/framework/down", "{}");
    run_minute(2, "always");
    CHECK_HAS(must({"schedule"}), "maintenance mode");
    std::filesystem::remove(release + "/storage/framework/down");

    // With no pool, the scheduler proves each release.
    switch_to("broken", "throw new Exception('half deployed');");
    CHECK_HAS(drover({"restart"}).text, "half deployed");
    CHECK_HAS(drover({"check", "--boot", root + "/releases/broken"}).text, "half deployed");
    CHECK_HAS(must({"check", "--boot", release}), "boots");
    CHECK(app()["release"] == release);
    put(release + "/app/release.php", "<?php throw new Exception('half deployed');");
    set_clock(3);
    AWAIT(contains(app()["schedule"]["problem"].dump(), "half deployed"));
    deploy_tasks("second");
    AWAIT(ended("always") == 3 && is_resting());
    CHECK(minutes_of("tick") == Minutes{1, 3});
    CHECK(app()["schedule"]["problem"].is_null());
    CHECK(starts("tick")[1]["release"] == "second");
    CHECK(processes("drover: template").empty());
}

TEST_CASE_FIXTURE(Scheduled, "schedule: sub-minute tasks move to the new release, and keep their rhythm") {
    SKIP_UNLESS(laravel_has("Console/Scheduling/ScheduleInterruptCommand"),
                "this Laravel has no sub-minute tasks");
    start_with(R"(
        $schedule->call($chore('often'))->everyTenSeconds()->name('often')->onOneServer();
        $schedule->call($chore('tick'))->everyMinute()->name('tick');
    )");
    set_clock(1, 0);
    AWAIT(ended("tick") == 1);
    hold_task("often");
    set_clock(1, 10);
    AWAIT(started("often") == 2);

    deploy_tasks("second");
    must({"restart"});
    set_clock(1, 15);
    let_go("often");
    const int old_run = starts("often")[0]["pid"];
    AWAIT(!is_alive(old_run) && processes("artisan schedule:run").size() == 1);
    set_clock(1, 20);
    AWAIT(ended("often") == 3);

    must({"stop"});
    start_master();
    set_clock(1, 30);
    AWAIT(ended("often") == 4);
    Words seen;
    for (const Json& start : starts("often"))
        seen.push_back(
            fmt::format("{} {}", start["time"].get<long>() % 60, start["release"].get<std::string>()));
    CHECK(seen == Words{"0 first", "10 first", "20 second", "30 second"});
    CHECK(started("tick") == 1);
}

TEST_CASE_FIXTURE(Scheduled,
                  "schedule: with hosts: one, each minute runs on one host, and moves on when that dies") {
    tasks = R"($schedule->call($chore('third'))->dailyAt('12:03');
               $schedule->call($chore('sixth'))->dailyAt('12:06');
               $schedule->call($chore('tick'))->everyMinute()->name('tick');)";
    deploy_tasks("first");
    app_keys = "schedule: {hosts: one}";
    pools = "main: {min_workers: 0}";
    for (const char* name : {"a", "b", "c"})
        boot(hosts.emplace_back(name, meeting.port()), launch.env);
    const auto has_run = [&](const Host& host, std::size_t run) {
        return starts("tick").at(run)["parent"] == host.master->pid();
    };
    const auto has_settled = [&](Host& host, long minute) {
        const auto metrics = control::ask({root + "/run/" + host.name + ".sock"}, {"metrics"}).text;
        const auto line =
            fmt::format("last_minute_timestamp_seconds{{app=\"shop\"}} {}\n", noon + 60 * minute);
        return host.master->has_exited() || contains(metrics, line);
    };
    const auto all_have_settled = [&](long minute) {
        return std::ranges::all_of(hosts, [&](Host& host) { return has_settled(host, minute); });
    };
    AWAIT(all_have_settled(0));
    run_minute(1, "tick");
    AWAIT(all_have_settled(1));
    // Before the others may ask, the host that has run the last minute does.
    set_clock(2, 1);
    AWAIT(ended("tick") == 2 && is_resting());
    Host& first = *std::ranges::find_if(hosts, [&](const Host& host) { return has_run(host, 0); });
    CHECK(has_run(first, 1));
    AWAIT(contains(meeting.command({"hget", "drover:1:shop:schedule", "tasks"}), "\"done\""));
    set_clock(2);
    AWAIT(all_have_settled(2));
    const Host& other = &first == &hosts[0] ? hosts[1] : hosts[0];
    CHECK(listing(other.name)["apps"][0]["other_host"] == first.name);
    CHECK(task("tick", other.name)["outcome"] == "done");

    first.master->signal(SIGKILL);
    first.master->wait();
    std::filesystem::remove_all(root + "/run/" + first.name + ".sock.d");
    run_minute(3, "tick");
    AWAIT(all_have_settled(3));
    meeting.command({"flushall"});
    run_minute(4, "tick");
    AWAIT(all_have_settled(4));
    CHECK(minutes_of("tick") == Minutes{1, 2, 3, 4});

    // Redis goes back to a snapshot, which must not make the minutes since then due again.
    const std::string key = "drover:1:shop:schedule";
    meeting.command({"hset", key, "minute", std::to_string(noon / 60 + 2)});
    run_minute(5, "tick");
    AWAIT(all_have_settled(5));
    CHECK(minutes_of("third") == Minutes{3});

    // The answer to a claim is lost, until the minute is over.
    meeting.command(
        {"hset", key, "minute", std::to_string(noon / 60 + 6), "previous", std::to_string(noon / 60 + 5)});
    set_clock(7, 1);
    AWAIT(ended("sixth") == 1 && is_resting());

    // A host whose clock is far ahead does not take over, though it asks first.
    std::filesystem::create_directory(shared("ahead"));
    const auto set_its_clock = [&](long minute) {
        os::write_file(shared("ahead/clock"), std::to_string(noon + 60 * minute + 10), 0644);
    };
    auto env = launch.env;
    env["FAULTS"] = shared("ahead");
    set_its_clock(17);
    boot(hosts.emplace_back("ahead", meeting.port()), env);
    AWAIT(has_settled(hosts.back(), 17));
    for (const long minute : {18, 19}) {
        set_its_clock(minute);
        AWAIT(has_settled(hosts.back(), minute));
    }
    run_minute(8, "tick");
    CHECK(minutes_of("tick") == Minutes{1, 2, 3, 4, 5, 7, 8});
}

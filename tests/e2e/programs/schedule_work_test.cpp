#include "support/schedule.hpp"

using namespace e2e;

namespace {

struct AsProgram : Scheduled {
    AsProgram() {
        app_keys = "programs: {scheduler: {command: php artisan schedule:work, stop_timeout: 100ms}}";
        tasks = R"(
            $schedule->call($chore('tick'))->everyMinute()->name('tick');
            $schedule->command('chore back')->everyMinute()->runInBackground()->withoutOverlapping();
            $schedule->call($chore('closure'))->everyMinute()->name('closure')->withoutOverlapping();
        )";
        hold_task("back");
        hold_task("closure");
    }

    [[nodiscard]] Json scheduler() const { return app()["programs"][0]["processes"].back(); }

    void start_tasks() {
        start_with(tasks);
        set_clock(1, 0);
        AWAIT(started("back") == 1 && started("closure") == 1);
    }

    void check_that_tasks_finish() {
        let_go("back");
        let_go("closure");
        AWAIT(ended("back") == 1 && ended("closure") == 1 && logged("its last tasks have ended"));
        CHECK(entries("end", "closure")[0]["interrupted"] == false);
        CHECK(logged("closure says goodbye"));
        set_clock(3, 0);
        AWAIT(ended("back") == 2 && ended("closure") == 2);
        CHECK(minutes_of("tick") == Minutes{1, 2, 3});
    }
};

} // namespace

TEST_CASE_FIXTURE(AsProgram,
                  "schedule:work as a program: a deploy lets its tasks finish, and each minute runs once") {
    start_tasks();
    // A new one would take this second for a minute that has not been run.
    const Json old = scheduler()["pid"];
    deploy_tasks("second");
    must({"restart"});
    CHECK(scheduler()["pid"] == old);
    set_clock(1);
    AWAIT(scheduler()["starts"] == 2);
    CHECK_HAS(must({"releases"}), "releases/first");
    must({"upgrade"});
    set_clock(2, 0);
    AWAIT(started("tick") == 2);
    CHECK(starts("tick")[1]["release"] == "second");
    AWAIT(!is_alive(starts("tick")[1]["pid"]));
    check_that_tasks_finish();

    // A stop keeps to the stop_timeout that the file sets.
    AWAIT(processes("schedule:run").empty() && processes("schedule:finish").empty());
    hold_task("closure");
    set_clock(4, 0);
    AWAIT(started("closure") == 3);
    must({"stop", "shop/scheduler"});
    CHECK(processes("schedule:").empty());
    CHECK(ended("closure") == 2);
}

TEST_CASE_FIXTURE(AsProgram,
                  "released: a task that its schedule:work has started outlasts an upgrade and a deploy") {
    NEEDS_RELEASE();
    app_keys = "programs: {scheduler: {command: php artisan schedule:work}}";
    binary = released_binary();
    start_tasks();
    set_clock(1);
    binary = current_binary();
    must({"upgrade", binary});
    deploy_tasks("second");
    must({"restart"});
    AWAIT(scheduler()["starts"] == 2);
    // So it has the stop_timeout that this version gives it.
    CHECK_HAS(must({"reload"}), "nothing has changed");
    set_clock(2, 0);
    AWAIT(started("tick") == 2 && !is_alive(starts("tick")[1]["pid"]));
    check_that_tasks_finish();
}

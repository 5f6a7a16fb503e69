#include <random>

#include <doctest/doctest.h>

#include "policy/schedule/concerns.hpp"
#include "policy/schedule/handover.hpp"
#include "policy/schedule/plan.hpp"
#include "policy/schedule/reports.hpp"

using namespace drover;
using namespace drover::policy;

namespace {

constexpr Minute noon = 30'000'240;

/// One host's scheduler, with runs that do what the test says.
struct Scheduling {
    Host host;
    App app{.config = {.name = "shop", .schedule = {.enabled = true}}, .current = {1}};
    Schedule schedule;
    Clocks clocks{1000, start_of(noon) + 30};
    std::vector<EndedTask> ended;
    int tokens = 0;

    Scheduling() { plan(); }

    SchedulePlan plan() { return plan_schedule(schedule, host, &app, clocks); }

    void wait(Seconds span) {
        clocks.now += span;
        clocks.unix_time += span;
    }

    RunRef ref(Run& run) { return {schedule, run, ended, clocks}; }

    Run& attach(const Run& planned) {
        Run& run = schedule.runs[std::to_string(++tokens)] = planned;
        run_attached(schedule, run, tokens);
        return run;
    }

    /// Goes to that minute after noon, and has its run attach. Null if there is none.
    Run* begin(Minute minute) {
        clocks.now += 60;
        clocks.unix_time = start_of(noon + minute);
        const auto starts = plan().starts;
        return starts.empty() ? nullptr : &attach(starts[0]);
    }

    /// As in "3..5", with "r" behind a repeat.
    std::string minutes_at(Minute minute) {
        const Run* run = begin(minute);
        if (!run)
            return "";
        const DueMinutes due = run->minutes;
        schedule.runs.clear();
        const auto from = due.first == due.last ? "" : std::to_string(due.first - noon) + "..";
        return from + std::to_string(due.last - noon) + (due.is_repeat ? "r" : "");
    }

    void report(Run& run, const std::vector<RunReport>& reports) {
        for (const auto& each : reports)
            take_report(ref(run), each);
        count_finished_tasks(ref(run));
    }

    /// A run of that minute in which the task `a` is due, and due next at `next`.
    Run& list(Minute minute, Minute next, bool is_due = true) {
        Run* run = begin(minute);
        REQUIRE(run);
        report(*run, {RunBegun{}, TaskListed{{.name = "a", .next_run = start_of(noon + next)}, is_due},
                      ListEnded{}});
        return *run;
    }

    [[nodiscard]] TaskStarted start_of_a() const {
        return {1, "a", clocks.now, {.task = "a", .owner = "me", .expires = clocks.unix_time + 86'400}};
    }

    std::string concerns() {
        std::string text;
        for (const auto& concern : concerns_of(schedule, clocks.now))
            text += std::string(name_of(concern.kind)) + " " + concern.task + ";";
        return text;
    }
};

} // namespace

TEST_CASE_FIXTURE(Scheduling, "schedule: it begins with the next minute, and makes up only a short gap") {
    CHECK(minutes_at(0).empty());
    CHECK(minutes_at(1) == "1");
    CHECK(minutes_at(1).empty());
    CHECK(minutes_at(6) == "2..6");
    CHECK(minutes_at(12) == "12");
}

TEST_CASE_FIXTURE(Scheduling,
                  "schedule: the minutes of a long stop are made up, but none from before a boot") {
    host.stopping = true;
    CHECK(minutes_at(20).empty());
    host.stopping = false;
    CHECK(minutes_at(22) == "1..22");
    host.stopping = true;
    CHECK(minutes_at(200).empty());
    host.stopping = false;
    CHECK(minutes_at(200) == "155..200");
    schedule.minutes.not_before = noon + 203;
    CHECK(minutes_at(202).empty());
    CHECK(minutes_at(204) == "203..204");
}

TEST_CASE_FIXTURE(Scheduling,
                  "schedule: a short step back is waited out, and a long one repeats no fixed time") {
    for (Minute minute = 1; minute <= 20; ++minute)
        minutes_at(minute);
    CHECK(minutes_at(15).empty());
    CHECK(minutes_at(20).empty());
    CHECK(minutes_at(21) == "21");
    CHECK(minutes_at(10) == "10r");
    CHECK(minutes_at(11) == "11r");
    CHECK(minutes_at(19) == "19r");
    CHECK(minutes_at(23) == "22..23");
    // The clock was ahead, so the minutes that it returns to have never been run.
    CHECK(minutes_at(140) == "140");
    CHECK(minutes_at(24) == "24");
    CHECK(minutes_at(-1000) == "-1000");
    CHECK(minutes_at(-999) == "-999");
}

TEST_CASE("schedule: through restarts, deploys and failed boots, each minute is run exactly once") {
    for (unsigned seed = 0; seed < 200; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        const auto one_in = [&](unsigned n) { return random() % n == 0; };
        Scheduling site;
        std::map<Minute, int> runs;
        for (int step = 0; step < 300; ++step) {
            // An outage begins only once all is run, so that no gap is longer than what is made up.
            const bool is_up_to_date = site.schedule.minutes.last == site.clocks.minute();
            site.wait(static_cast<Seconds>(random() % 20) + (is_up_to_date && one_in(20) ? 120 : 0));
            site.app.current.id += one_in(10) ? 1 : 0;
            if (one_in(10))
                site.schedule = Archive::read<Schedule>(Archive::write(site.schedule));
            const bool is_late = site.clocks.minute() - site.schedule.minutes.last > 3;
            for (const Run& planned : site.plan().starts) {
                if (!is_late && one_in(10))
                    continue; // the master is killed before the run has attached
                Run& run = site.attach(planned);
                if (!is_late && one_in(5)) {
                    run_ended(site.ref(run), "exited with status 1");
                    continue;
                }
                site.report(run, {RunBegun{}, ListEnded{}});
                for (Minute minute = run.minutes.first; minute <= run.minutes.last; ++minute)
                    ++runs[minute];
            }
            site.schedule.runs.clear();
        }
        REQUIRE(runs.size() > 30);
        CHECK(runs.begin()->first == noon + 1);
        CHECK(std::ssize(runs) == runs.rbegin()->first - noon);
        CHECK(std::ranges::all_of(runs, [](const auto& entry) { return entry.second == 1; }));
    }
}

TEST_CASE_FIXTURE(Scheduling, "schedule: a deploy or a stop interrupts a run once, and kills none") {
    Run& run = list(1, 2);
    report(run, {start_of_a()});
    CHECK(plan().interrupt.empty());
    ++app.current.id;
    CHECK(plan().interrupt.size() == 1);
    CHECK(plan().interrupt.empty());
    report(run, {RunInterrupted{"cadence"}});
    const auto starts = plan().starts;
    REQUIRE(starts.size() == 1);
    CHECK(starts[0].kind == RunKind::rest_of_minute);
    CHECK(starts[0].cadence == "cadence");
    report(run, {RunInterrupted{"again"}});
    CHECK(plan().starts.empty());

    host.stopping = true;
    wait(86'400);
    CHECK(plan().kill.empty());
    CHECK(is_busy(schedule));
    host.stopping_now = true;
    CHECK(plan().kill.size() == 1);
}

TEST_CASE_FIXTURE(Scheduling,
                  "schedule: a mutex is freed only after the last process, and tried until it expires") {
    Run& run = list(1, 2);
    report(run, {start_of_a()});
    task_processes_gone(ref(run), 1);
    CHECK(schedule.stale_mutexes.empty());
    run_ended(ref(run), "was killed by SIGKILL");
    CHECK(schedule.stale_mutexes.empty());
    task_processes_gone(ref(run), 1);
    CHECK(ended.back().result.outcome == TaskOutcome::died);
    CHECK(concerns() == "task_failed a;");
    schedule.runs.clear();

    REQUIRE(next_mutex_to_free(schedule, clocks));
    CHECK(is_busy(schedule));
    mutex_tried(schedule, "me", false, clocks.now);
    CHECK_FALSE(next_mutex_to_free(schedule, clocks));
    CHECK_FALSE(is_busy(schedule));
    wait(60);
    CHECK(next_mutex_to_free(schedule, clocks));
    wait(86'400);
    CHECK_FALSE(next_mutex_to_free(schedule, clocks));
}

TEST_CASE_FIXTURE(Scheduling, "schedule: a task in the background lasts until schedule:finish has ended") {
    Run& run = list(1, 2);
    report(run, {start_of_a(), TaskLaunched{1, true}});
    run_ended(ref(run), "");
    wait(20);
    report(run, {CommandExited{1, 0}});
    CHECK(ended.empty());
    wait(1);
    report(run, {BackgroundFinished{1, 255}});
    wait(1);
    report(run, {});
    REQUIRE(ended.size() == 1);
    CHECK(ended[0].result.outcome == TaskOutcome::failed);
    CHECK(ended[0].result.duration == 20);
    CHECK(schedule.stale_mutexes.size() == 1);
}

TEST_CASE_FIXTURE(Scheduling, "schedule: skips raise an alert only if one owner keeps the mutex") {
    for (Minute minute = 1; minute <= 5; ++minute)
        report(list(minute, minute + 1), {TaskSkipped{"a", std::to_string(minute)}});
    CHECK(concerns().empty());
    report(list(6, 7), {TaskSkipped{"a", "5"}});
    CHECK(concerns().empty());
    report(list(7, 8), {TaskSkipped{"a", "5"}});
    CHECK(concerns() == "task_skipped a;");
    report(list(8, 9), {TaskReached{"a"}});
    CHECK(concerns().empty());
}

TEST_CASE_FIXTURE(Scheduling, "schedule: a task that was due and did not run is missed, whatever the cause") {
    list(1, 10, false);
    SUBCASE("a long outage") {
        list(30, 1450, false);
        CHECK(concerns() == "task_missed a;");
    }
    SUBCASE("an outage in which it was not due") {
        list(9, 10, false);
        CHECK(concerns().empty());
    }
    SUBCASE("its run dies first") {
        run_ended(ref(list(2, 3)), "exited with status 1");
        CHECK(concerns() == "task_missed a;");
    }
    SUBCASE("it waits behind a task that hangs") {
        list(2, 3);
        wait(601);
        CHECK(concerns() == "task_missed a;");
    }
    SUBCASE("the app cannot boot") {
        run_ended(ref(*begin(2)), "exited with status 1");
        CHECK(concerns().empty());
        run_ended(ref(*begin(3)), "exited with status 1");
        CHECK(concerns() == "task_missed ;");
    }
}

TEST_CASE_FIXTURE(Scheduling,
                  "schedule: in a fleet the last host asks first, and gives back what it cannot run") {
    app.config.schedule.on_one_host = true;
    wait(30);
    CHECK_FALSE(plan().claim);
    CHECK(time_to_next_minute(schedule, app, clocks) == 3);
    wait(3);
    CHECK(plan().claim == noon + 1);
    claim_refused(schedule, noon + 1, "web2");
    CHECK_FALSE(plan().claim);

    wait(180);
    claim_granted(schedule, noon + 4, noon + 2);
    Run& run = attach(plan().starts.at(0));
    CHECK(run.minutes == DueMinutes{noon + 3, noon + 4, noon + 2});
    SUBCASE("it runs") {
        report(run, {RunBegun{}});
        wait(57);
        CHECK(plan().claim == noon + 5);
    }
    SUBCASE("it cannot boot") {
        run_ended(ref(run), "exited with status 1");
        CHECK(schedule.given_back == run.minutes);
        wait(61);
        CHECK_FALSE(plan().claim);
        wait(2);
        CHECK(plan().claim == noon + 5);
    }
}

TEST_CASE_FIXTURE(Scheduling,
                  "schedule: a run that hangs in its boot is killed, and its minute is run later") {
    Run& run = *begin(1);
    wait(59);
    CHECK(plan().kill.empty());
    wait(2);
    CHECK(plan().kill.size() == 1);
    CHECK(plan().starts.empty());
    run_ended(ref(run), "was killed by SIGKILL");
    CHECK(schedule.problem.find("boot_timeout") != std::string::npos);
    CHECK(minutes_at(3) == "1..3");
}

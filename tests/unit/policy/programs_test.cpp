#include <array>

#include <doctest/doctest.h>

#include "base/text.hpp"
#include "policy/programs.hpp"

using namespace drover;

namespace {

struct Keeper {
    config::Config config;
    policy::Host host;
    policy::Programs programs;
    Seconds now = 100;
    Seconds unix_time = 6030;

    config::Program& add(const std::string& name, int order = 0) {
        return config.programs.emplace_back(
            config::Program{.name = name, .invocation = {{"run"}}, .order = order});
    }

    std::string load() { return join(policy::configure_programs(programs, host, config), "; "); }

    /// The orders after `span`, as in "start a, stop b".
    std::string after(Seconds span) {
        std::vector<std::string> words;
        for (const auto& order : policy::plan_programs(programs, host, now += span, unix_time += span, 100))
            words.push_back(std::array{"start ", "stop ", "kill "}.at(static_cast<std::size_t>(order.kind)) +
                            order.program + (order.instance > 0 ? std::to_string(order.instance) : ""));
        return join(words, ", ");
    }

    void end(const std::string& name, int code = 0, int number = 0) {
        policy::instance_ended(host, programs.at(name), number, code, "ended", now);
    }
};

} // namespace

TEST_CASE_FIXTURE(Keeper,
                  "programs: the lowest order starts first and stops last, and a failing one holds up none") {
    add("late", 5);
    add("broken", 1);
    add("proxy", -1);
    load();
    CHECK(after(0) == "start proxy");
    CHECK(after(0.9).empty());
    CHECK(after(0.2) == "start broken");
    end("broken", 1);
    CHECK(after(0) == "start late");

    auto& workers = host.apps["shop"].pools["main"].workers;
    workers[1];
    host.stopping = true;
    CHECK(after(1) == "stop late");
    CHECK(after(9.9).empty());
    CHECK(after(0.2) == "kill late");
    end("late", -1);
    CHECK(after(100).empty());
    workers.clear();
    CHECK(after(0) == "stop proxy");
}

TEST_CASE_FIXTURE(Keeper, "programs: the restart policy decides, with a back-off that is capped and resets") {
    add("always");
    add("never").restart = config::Restart::never;
    add("picky").restart = config::Restart::on_failure;
    config.programs.back().exit_codes = {0, 2};
    load();
    after(0);
    now += 20;
    end("always", 0);
    end("never", 1);
    end("picky", 1);
    CHECK(after(0) == "start always");
    CHECK(after(0.11) == "start picky");
    end("picky", 2);
    for (int i = 0; i < 20; ++i) {
        end("always", 1);
        CHECK(after(i < 7 ? 0 : 9.9).empty());
        CHECK(after(i < 7 ? 7 : 0.2) == "start always");
    }
    now += 20;
    end("always", 1);
    CHECK(after(0.11) == "start always");
    policy::start_program(programs.at("never"), false);
    CHECK(after(0) == "start never");
}

TEST_CASE_FIXTURE(Keeper, "programs: a reload touches only what changed, and never runs two in one place") {
    add("a").count = 2;
    add("b");
    add("manual").autostart = false;
    load();
    CHECK(after(0) == "start a, start a1, start b");
    CHECK(load().empty());
    config.programs[0].count = 1;
    config.programs[1].invocation.env["X"] = "1";
    CHECK(load() == "a: count 2 -> 1; b: changed, so its processes are replaced");
    CHECK(after(2) == "stop a1, stop b");
    CHECK(after(2).empty());
    end("a", 0, 1);
    end("b");
    CHECK(after(0) == "start b");
    config.programs.erase(config.programs.begin());
    CHECK(load() == "a: removed");
    CHECK(after(0) == "stop a");
    end("a");
    after(0);
    CHECK_FALSE(programs.contains("a"));
}

TEST_CASE_FIXTURE(Keeper,
                  "programs: a renamed one waits for its old self, and a new one for an earlier master's") {
    add("sched");
    load();
    after(0);
    config.programs[0].name = "scheduler";
    load();
    CHECK(after(2) == "stop sched");
    end("sched");
    programs.at("scheduler").instances[-1] = {.running = true};
    CHECK(after(0) == "stop scheduler");
    end("scheduler", 0, -1);
    CHECK(after(0) == "start scheduler");
}

TEST_CASE_FIXTURE(
    Keeper, "programs: new variables wait for their deploy, and no deploy revives one that has finished") {
    auto& shop = config.apps.emplace_back(config::App{.name = "shop"});
    shop.programs = {{.name = "clock"}, {.name = "seed", .restart = config::Restart::never}};
    policy::App& app = host.apps["shop"];
    app.current.id = 1;
    load();
    after(0);
    end("shop/seed");
    app.config.launch.env = shop.programs[0].invocation.env = {{"X", "1"}};
    load();
    CHECK(after(5).empty());
    app.current = {2, app.config.launch};
    CHECK(after(0) == "stop shop/clock");
    end("shop/clock");
    CHECK(after(0) == "start shop/clock");
    CHECK(programs.at("shop/clock").config.invocation.env.size() == 1);
    CHECK(after(5).empty());
}

TEST_CASE_FIXTURE(Keeper,
                  "programs: schedule:work is replaced in mid-minute, and its tasks hold up only a stop") {
    add("cron").invocation.command = {"sh", "-c", "php artisan schedule:work"};
    load();
    CHECK(after(0) == "start cron");
    policy::Program& program = programs.at("cron");
    policy::start_program(program, true);
    CHECK(after(20).empty());
    CHECK(after(11.9).empty());
    CHECK(after(0.2) == "stop cron");
    CHECK(after(2) == "kill cron");
    const int tasks = policy::keep_tasks(program, 0);
    end("cron");
    CHECK(after(0) == "start cron");
    CHECK(after(3600).empty());
    CHECK_FALSE(policy::has_outgoing(program));

    host.stopping = true;
    CHECK(after(0) == "stop cron");
    end("cron");
    CHECK(after(9).empty());
    CHECK(after(1) == "kill cron");
    policy::tasks_ended(host, program, tasks, true);
    CHECK_FALSE(policy::has_only_tasks(program));
}

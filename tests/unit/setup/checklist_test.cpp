// The doctor's judgements at their edges. That an app's facts are read rightly is tested end to end.

#include <doctest/doctest.h>

#include "base/text.hpp"
#include "config/files.hpp"
#include "setup/doctor/checklist.hpp"

using namespace drover;

namespace {

struct Patient : test::ConfigFiles {
    config::App app{.name = "shop", .launch = {.directory = root}, .pools = {{.name = "main"}}};
    Json facts = Json::parse(R"({"default_connection": "redis", "cache": {"database": "1"}, "failed": {},
        "connections": {"redis": {"driver": "redis", "queue": "default", "retry_after": 90, "database": "0",
                                  "store": "a", "queues": [{"name": "default", "jobs": 1}]}}})");
    Json& redis = facts["connections"]["redis"];
    config::Pool& main = app.pools[0];
    std::vector<config::Program> top_programs;
    std::vector<setup::ForeignCommand> foreign;

    /// Each finding's check, with `!` for an error.
    [[nodiscard]] std::string found() const {
        std::vector<std::string> checks;
        const auto calls = setup::program_calls({.apps = {app}, .programs = top_programs}, root);
        for (const auto& each : setup::check_app(app, facts, app.pools, foreign, calls))
            checks.push_back(each.check + (each.severity == setup::Severity::error ? "!" : ""));
        return join(checks, " ");
    }
};

} // namespace

TEST_CASE_FIXTURE(Patient, "doctor: a timeout must be below retry_after, above all where nothing renews") {
    main.work.timeout = 89;
    CHECK(found() == "");
    for (const Seconds timeout : {90, 0}) {
        main.work.timeout = timeout;
        CHECK(found() == "retry-after");
    }
    redis["driver"] = "beanstalkd";
    CHECK(found() == "retry-after!");
    redis.erase("retry_after");
    CHECK(found() == "");
}

TEST_CASE_FIXTURE(Patient, "doctor: sleep and stop_timeout are held against the timeout") {
    main.work.sleep = 59;
    main.stop_timeout = 60;
    CHECK(found() == "");
    main.work.sleep = 60;
    main.stop_timeout = 59;
    CHECK(found() == "sleep stop-timeout");
}

TEST_CASE_FIXTURE(Patient, "doctor: a queue is served by name, pattern, or another way to its store") {
    redis["queues"] = {{{"name", "tenant-1"}, {"jobs", 2}}};
    CHECK(found() == "unserved-queue!");
    main.queues = {{"tenant-?"}};
    CHECK(found() == "unserved-queue!");
    main.queues = {{"tenant-*"}};
    CHECK(found() == "");

    main.work.connection = "other";
    facts["connections"]["other"] = {{"store", "b"}};
    CHECK(found() == "unserved-queue!");
    facts["connections"]["other"] = {{"store", "a"}};
    CHECK(found() == "");
    facts["connections"]["other"] = {{"members", {"redis"}}};
    CHECK(found() == "");
    main.max_workers = 0;
    CHECK(found() == "unserved-queue!");
}

TEST_CASE_FIXTURE(Patient, "doctor: a worker that is a program serves its queues") {
    redis["queues"] = {{{"name", "mail-2"}, {"jobs", 2}}};
    auto& program = app.programs.emplace_back(config::Program{.name = "mailer"});
    program.invocation.command = {"php", "artisan", "queue:work", "redis", "--queue=a,mail-{instance}"};
    program.count = 2;
    CHECK(found() == "unserved-queue!");
    program.count = 3;
    CHECK(found() == "");
    program.invocation.command.emplace_back("--once");
    CHECK(found() == "");
    program.restart = config::Restart::on_failure;
    CHECK(found() == "unserved-queue!");
    program.restart = config::Restart::always;
    program.autostart = false;
    CHECK(found() == "unserved-queue!");

    write("other/artisan", "");
    for (const auto& [script, expected] : std::map<std::string, std::string>{
             {"sleep 5 && php " + root + "/artisan queue:work --queue=mail-2 2>&1 | tee log", ""},
             {"sleep 5; cd " + root + "; php artisan queue:work --queue 'mail-2'", ""},
             {"php " + root + "/artisan queue:work --queue=$Q", "unchecked"},
             {"docker exec app php artisan queue:work --queue=mail-2", "unchecked"},
             {"docker exec app php artisan queue:work", "unserved-queue!"},
             {"php " + root + "/artisan queue:work undefined --queue=mail-2", "unserved-queue!"},
             {"php " + root + "/other/artisan queue:work --queue=mail-2", "unserved-queue!"}}) {
        top_programs = {{.name = "top", .invocation = {.command = {"sh", "-c", script}, .directory = "/"}}};
        const auto& shown = script;
        CHECK_MESSAGE(found() == expected, shown);
    }
}

TEST_CASE_FIXTURE(Patient, "doctor: a foreign command counts if it takes jobs, or is a program too") {
    foreign = {{7, "schedule:work", "supervisord"}, {8, "tinker", "bash"}};
    CHECK(found() == "");
    app.programs = {{.invocation = {.command = {"env", "php", "artisan", "schedule:work"}}}};
    CHECK(found() == "foreign-programs");
    foreign.push_back({9, "queue:work", "supervisord"});
    CHECK(found() == "foreign-programs foreign-workers");
    app.pools.clear();
    CHECK(found() == "foreign-programs");
    app.programs[0].autostart = false;
    CHECK(found() == "");
}

TEST_CASE_FIXTURE(Patient,
                  "doctor: an allkeys policy drops jobs and a volatile one locks, once there is a limit") {
    redis["eviction"] = "allkeys-lfu";
    CHECK(found() == "eviction");
    redis["maxmemory"] = 1000;
    CHECK(found() == "eviction!");
    redis["eviction"] = "volatile-lru";
    CHECK(found() == "eviction");
    redis["eviction"] = "noeviction";
    redis["used_memory"] = 899;
    CHECK(found() == "");
    redis["used_memory"] = 900;
    CHECK(found() == "redis-full");
    redis["used_memory"] = 1000;
    CHECK(found() == "redis-full!");
}

TEST_CASE_FIXTURE(Patient, "doctor: what does not apply is not reported") {
    facts["opcache"] = false;
    CHECK(found() == "opcache");
    app.launch.share_opcache = false;
    CHECK(found() == "");
    facts["failed"] = {{"missing_table", "failed_jobs"}};
    CHECK(found() == "failed-jobs!");
    app.pools.clear();
    CHECK(found() == "");
}

TEST_CASE("doctor: the host's max_workers bounds the memory, and goes to the largest workers") {
    config::Config config{.apps = {{.pools = {{.max_workers = 10, .memory = 100}}},
                                   {.pools = {{.max_workers = 2, .memory = 1000}}}}};
    CHECK(setup::check_memory(config, 3000).empty());
    CHECK(setup::check_memory(config, 2999).size() == 1);
    config.max_workers = 3;
    CHECK(setup::check_memory(config, 2100).empty());
    CHECK(setup::check_memory(config, 2099).size() == 1);
}

TEST_CASE("doctor: an app's text cannot start a line or reach the terminal") {
    const std::vector<setup::Finding> findings{
        {"boot", setup::Severity::error, "a\n\x1b[2J\xff", "b", "c", "shop"}};
    CHECK(setup::findings_as_text(findings) ==
          "error: shop: a\\x0a\\x1b[2J\\xff [boot]\n  so:  b\n  fix: c\n\n1 error");
    CHECK(Json::parse(setup::findings_as_json(findings))["findings"][0]["problem"] == "a\n\x1b[2J\uFFFD");
}

#include <doctest/doctest.h>

#include "setup/doctor/scheduler_checks.hpp"
#include "setup/import/scheduler_command.hpp"

using namespace drover;
using Words = std::vector<std::string>;

TEST_CASE("the doctor finds an app's scheduler in a crontab, however the line is written") {
    const auto is_found = [](const std::string& line, const char* user = "root") {
        const setup::Crontab crontab{"tab", "MAILTO=\"\"\n\n" + line + "\n", user};
        return setup::cron_entries("/srv/shop", {crontab}) == Words{"tab:3"};
    };
    CHECK(is_found("* * * * * cd /srv/shop && php artisan schedule:run >> /dev/null 2>&1"));
    CHECK(is_found("*\t*\t*\t*\t*\twww-data\t/usr/bin/php8.3 /srv/shop/artisan schedule:run\r", ""));
    CHECK(is_found("* * * * * cd \"/srv/shop/\"; flock -n /tmp/x php ./artisan schedule:run"));
    CHECK(is_found("@reboot php /srv/shop/artisan schedule:work"));
    CHECK_FALSE(is_found("  # * * * * * php /srv/shop/artisan schedule:run"));
    CHECK_FALSE(is_found("* * * * * php /srv/shop2/artisan schedule:run"));
    CHECK_FALSE(is_found("* * * * * php /srv/shop/artisan schedule:clear-cache"));
}

TEST_CASE("the doctor points a program to `schedule`, and warns of a second scheduler") {
    const auto checks = [](bool has_key, const std::vector<setup::ProgramCall>& programs, const Words& cron,
                           const std::vector<setup::ForeignCommand>& foreign = {}) {
        Words names;
        for (const auto& finding : setup::check_scheduler({.schedule = {has_key}}, programs, cron, foreign))
            names.push_back(finding.check);
        return names;
    };
    const setup::ProgramCall program{"scheduler", "schedule:work"};
    CHECK(checks(false, {}, {"tab:1"}).empty());
    CHECK(checks(true, {}, {}).empty());
    CHECK(checks(false, {program}, {}) == Words{"schedule-program"});
    CHECK(checks(false, {program}, {"tab:1"}) == Words{"schedule-program", "schedule-twice"});
    CHECK(checks(true, {}, {"tab:1"}) == Words{"schedule-twice"});
    CHECK(checks(true, {program}, {}) == Words{"schedule-twice"});
    CHECK(checks(true, {}, {}, {{7, "schedule:work", "supervisord"}}) == Words{"schedule-twice"});
}

TEST_CASE("the importer knows a scheduler in a shell's loop, unless the loop does more") {
    const auto app_of = [](const char* script) {
        const auto call = setup::find_scheduler_call({"/bin/sh", "-c", script}, "/home");
        return call && call->is_in_loop ? call->app_directory : "";
    };
    CHECK(app_of("while true; do php /srv/shop/artisan schedule:run; sleep 60; done") == "/srv/shop");
    CHECK(app_of("while [ true ]; do (php artisan schedule:run --verbose &); sleep 60; done") == "/home");
    CHECK(app_of("cd /srv/shop && while :\ndo\nphp artisan schedule:run >> /dev/null 2>&1 &\n"
                 "sleep $((60 - $(date +%s) % 60))\ndone") == "/srv/shop");
    CHECK(
        app_of("until nc -z db 5432; do sleep 1; done; while sleep 60; do php artisan schedule:run; done") ==
        "/home");
    CHECK(app_of("while true; do php artisan schedule:run; php artisan other; sleep 60; done").empty());
    CHECK(app_of("while true; do php artisan schedule:run && curl -s ping.example; sleep 60; done").empty());
    CHECK(app_of("while true; do php artisan inspire; sleep 60; done").empty());
}

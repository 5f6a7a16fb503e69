// What a worker does more cheaply than the stock one must come to the same.

#include <regex>

#include "base/text.hpp"
#include "support/site.hpp"

using namespace e2e;

namespace {

/// Each with its length, and without what depends on the time.
Words job_lines_in(const std::string& output) {
    Words lines;
    for (const auto& line : split(output, '\n')) {
        if (!contains(line, "App\\Jobs\\") || contains(line, "]: "))
            continue;
        const auto printed = std::regex_replace(line, std::regex(R"(^\S+ output +\S+\| )"), "");
        auto shape = std::regex_replace(printed, std::regex(R"(\.+ \d+\.\d\dms|\]\[\w+\])"), "#");
        shape = std::regex_replace(shape, std::regex(R"(\d)"), "0");
        lines.push_back(fmt::format("{} ({})", shape, printed.size()));
    }
    return lines;
}

} // namespace

TEST_CASE_FIXTURE(Site, "shortcuts: the lines for jobs are the stock worker's") {
    const auto dispatch_each_kind = [&] {
        dispatch({{"id", "done"}});
        dispatch({{"id", "failed"}, {"do", "throw"}, {"with", "no"}});
        dispatch({{"id", "released"}, {"do", "release"}, {"with", 600}});
        dispatch({{"id", "nested"}, {"do", "sync"}, {"with", "open"}});
        dispatch({{"id", "last"}, {"kind", "Charge"}});
    };
    open("open");
    dispatch_each_kind();
    switch_to("one");
    Child stock({.argv = {"php", "artisan", "queue:work", "--stop-when-empty", "--sleep=0"},
                 .directory = root + "/current"});
    REQUIRE(stock.wait() == 0);
    const auto expected = job_lines_in(stock.text());
    REQUIRE(expected.size() == 12);
    dispatch_each_kind();
    start("main: {workers: 1}");
    AWAIT(job_lines_in(log()).size() == expected.size());
    CHECK(join(job_lines_in(log()), "\n") == join(expected, "\n"));
}

TEST_CASE_FIXTURE(Site, "shortcuts: a pop is one request, and a job that comes due keeps its place") {
    const int backlog = 400;
    dispatch({{"id", "first"}, {"do", "php"}, {"with", "app('queue')->later(0, new Task('due'));"}});
    dispatch({{"id", "second"}, {"do", "php"}, {"with", "app('queue')->push(new Task('pushed'));"}});
    dispatch({{"count", backlog}});
    const long before = redis.info("cmdstat_eval:calls=");
    start("main: {workers: 1}");
    finished("pushed");
    CHECK(starts().at(2)["id"] == "due");
    CHECK(redis.info("cmdstat_eval:calls=") - before < 2 * backlog);
}

TEST_CASE_FIXTURE(Site, "shortcuts: a switch that a job throws stops the very next job") {
    // Without Laravel's event, a worker sees it after 20 ms.
    std::string on = "file_put_contents(storage_path('framework/down'), '{}'); usleep(20000);";
    Words off{"up"};
    SUBCASE("maintenance mode") {}
    if (laravel_has("Queue/Console/PauseCommand")) {
        SUBCASE("a pause") {
            on = "app('queue')->pause('redis', 'default');";
            off = {"queue:resume", "redis:default"};
        }
        SUBCASE("a pause from elsewhere") {
            on = "cache()->forever('illuminate:queue:paused:redis:default', true); usleep(20000);";
            off = {"queue:resume", "redis:default"};
        }
    }
    dispatch({{"id", "before"}, {"count", 20}});
    dispatch({{"id", "switch"}, {"do", "php"}, {"with", on}});
    dispatch({{"id", "after"}});
    start("main: {workers: 1, sleep: 100ms}");
    AWAIT(ended("switch") == 1 && pids("idle").size() == 1);
    CHECK(started("after") == 0);
    artisan(off);
    finished("after");
}

#include <csignal>
#include <filesystem>

#include <fmt/core.h>

#include "base/text.hpp"
#include "os/files.hpp"
#include "support/site.hpp"

using namespace e2e;

namespace {

std::string content_of(const std::string& file) {
    return os::read_if_there(file, 1 << 24);
}

} // namespace

TEST_CASE_FIXTURE(Site,
                  "eight workers print numbered lines while the log rotates: each is there once and whole") {
    top_keys = "log: {file: logs/all.log, max_size: 16K, keep: 1000, format: json}";
    start("main: {workers: 8}");
    dispatch({{"id", "job"}, {"count", 8}, {"do", "count"}, {"with", 500}});
    // A rotator from outside gets in between.
    AWAIT(std::filesystem::exists(root + "/logs/all.log.2"));
    AWAIT(rename((root + "/logs/all.log").c_str(), (root + "/logs/moved.log").c_str()) == 0);
    master->signal(SIGUSR1);
    AWAIT(ended() == 8);
    must({"stop"});
    master->wait();

    std::multiset<std::string> printed;
    for (const auto& file : os::match_files(root, "logs/*")) {
        CHECK(content_of(file).size() <= 16 << 10);
        for (const auto& line : split(trim(content_of(file)), '\n')) {
            if (const std::string message = line.empty() ? "" : Json::parse(line)["message"];
                message.starts_with("job-"))
                printed.insert(message);
        }
    }
    std::multiset<std::string> expected;
    for (int i = 0; i < 8 * 500; ++i)
        expected.insert(fmt::format("job-{} line {}", i / 500, i % 500));
    CHECK(printed == expected);
    CHECK_HAS(content_of(root + "/logs/all.log"), R"("message":"stopped")");
    CHECK_FALSE(logged("line 1"));
}

TEST_CASE_FIXTURE(Site,
                  "an app's log has only its lines, keeps its count of files, and falls back if it must") {
    app_keys = "log: {file: shop.log, max_size: 1K, keep: 2}";
    start("main: {workers: 1}");
    run_job({{"do", "count"}, {"with", 100}});
    AWAIT(contains(content_of(root + "/shop.log") + content_of(root + "/shop.log.1"), "line 99"));
    CHECK(os::match_files(root, "shop.log*").size() == 3);
    CHECK(logged("runs as pid"));
    CHECK_FALSE(logged("line 99"));

    app_keys = "log: {file: drover.yaml/shop.log}";
    configure("main: {workers: 1}");
    CHECK_HAS(must({"reload"}), "log: changed");
    run_job({{"do", "count"}, {"with", 1}});
    AWAIT(logged("Not a directory; its lines go here meanwhile") && logged("job2 line 0"));
    AWAIT(status()["unwritable_logs"].size() == 1);
}

TEST_CASE_FIXTURE(Site, "an app's user cannot point a root master's log at another file") {
    NEEDS_ROOT();
    const auto own = root + "/own";
    os::make_directory(own + "/logs", 0755);
    os::make_directory(root + "/secret", 0755);
    put(root + "/secret/shop.log", "untouched");
    REQUIRE(run({"chown", "-R", "65534", own}).status == 0);
    app_keys = "log: {file: own/logs/shop.log}";
    start("main: {workers: 1}");
    run_job();
    AWAIT(contains(content_of(own + "/logs/shop.log"), "Task"));

    std::filesystem::remove(own + "/logs/shop.log");
    SUBCASE("by a symbolic link") {
        std::filesystem::create_symlink(root + "/secret/shop.log", own + "/logs/shop.log");
    }
    SUBCASE("by a hard link") {
        std::filesystem::create_hard_link(root + "/secret/shop.log", own + "/logs/shop.log");
    }
    SUBCASE("by its directory") {
        std::filesystem::rename(own + "/logs", own + "/old");
        std::filesystem::create_directory_symlink(root + "/secret", own + "/logs");
    }
    master->signal(SIGUSR1);
    AWAIT(run_job(), logged("its lines go here meanwhile"));
    CHECK(content_of(root + "/secret/shop.log") == "untouched");
}

TEST_CASE_FIXTURE(Site, "drover logs shows and follows one pool's lines, through an upgrade too") {
    start("main: {workers: 1}, other: {queues: [other], workers: 1}");
    run_job({{"do", "print"}, {"with", "first \x1b[2J"}});
    run_job({{"do", "print"}, {"with", "elsewhere"}, {"queue", "other"}});
    AWAIT(contains(must({"logs", "shop"}), "elsewhere"));
    CHECK(count_in(must({"logs", "-n", "2"}), "\n") == 2);
    CHECK(Json::parse(must({"logs", "-n", "1", "--json", "other"}))["pool"] == "other");
    CHECK(drover({"logs", "shop/nope"}).status == 2);

    const auto follower = begin({"logs", "-f", "shop/main"});
    AWAIT(contains(follower->text(), "| first \\x1b[2J"));
    must({"upgrade"});
    run_job({{"do", "print"}, {"with", "second"}});
    AWAIT(contains(follower->text(), "| second"));
    CHECK(count_in(follower->text(), "| first") == 1);
    CHECK_FALSE(contains(follower->text(), "elsewhere"));
}

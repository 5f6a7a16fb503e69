#include <csignal>

#include "os/files.hpp"
#include "support/site.hpp"

using namespace e2e;

#define NEEDS_TEMPLATE() SKIP_UNLESS(forks(), "this run starts workers the plain way")

namespace {

/// The running job goes on undisturbed, and the next worker is forked from another template.
void check_replaced(Site& site, const Json& old_template) {
    site.must({"scale", "shop", "3"});
    AWAIT(site.pids().size() == 3);
    CHECK(site.app()["template_pid"] != old_template);
    CHECK(site.pool()["workers"].back()["forked"] == true);
    CHECK_FALSE(is_alive(old_template));
    site.open("bystander");
    CHECK(site.finished("bystander") == false);
}

} // namespace

TEST_CASE_FIXTURE(Site, "a template that has died is replaced") {
    NEEDS_TEMPLATE();
    start("main: {workers: 2}");
    hold("bystander");
    const Json old = app()["template_pid"];
    kill(old, SIGKILL);
    AWAIT(app()["template_pid"].is_null());
    check_replaced(*this, old);
}

TEST_CASE_FIXTURE(Site, "a template that hangs is replaced, and its worker starts the plain way") {
    NEEDS_TEMPLATE();
    start("main: {workers: 1}");
    hold("bystander");
    const Json old = app()["template_pid"];
    kill(old, SIGSTOP);
    must({"scale", "shop", "2"});
    check_replaced(*this, old);
}

TEST_CASE_FIXTURE(Site,
                  "a template is replaced after a worker's death by signal, which may have poisoned it") {
    NEEDS_TEMPLATE();
    start("main: {workers: 2}");
    hold("bystander");
    const Json old = app()["template_pid"];
    kill(*pids("idle").begin(), SIGKILL);
    AWAIT(pool()["exits"].contains("crash"));
    check_replaced(*this, old);
}

TEST_CASE_FIXTURE(Site, "a template is replaced when its opcache is reset or full") {
    NEEDS_TEMPLATE();
    app_keys = "php: [php, -d, opcache.memory_consumption=48]";
    start("main: {workers: 2, sleep: 300ms}");
    hold("bystander");
    const Json old = app()["template_pid"];
    SUBCASE("reset") {
        run_job({{"do", "resetOpcache"}});
    }
    SUBCASE("full") {
        run_job({{"do", "fillOpcache"}, {"with", 40}});
    }
    AWAIT(logged("the template is dropped"));
    check_replaced(*this, old);
}

TEST_CASE_FIXTURE(Site, "where PHP cannot fork safely, workers start the plain way and status says why") {
    NEEDS_TEMPLATE();
    std::string reason;
    SUBCASE("no opcache") {
        app_keys = "php: [php, -d, opcache.enable=0]";
        reason = "opcache is switched off";
    }
    SUBCASE("no fork") {
        app_keys = "php: [php, -d, disable_functions=pcntl_fork]";
        reason = "no pcntl_fork()";
    }
    SUBCASE("no posix") {
        app_keys = "php: [php, -d, disable_functions=posix_setsid]";
        reason = "no posix_setsid()";
    }
    SUBCASE("a thread, as gRPC and APM agents start") {
        app_keys = "env: {LD_PRELOAD: " FAULTS_LIBRARY ", FAULTS: " + shared("") + "}";
        open("thread");
        reason = "runs threads";
    }
    start("main: {workers: 2}");
    CHECK(run_job({{"do", "inspect"}})["result"]["opcache"] == false);
    CHECK_HAS(must({"status"}), reason);
    AWAIT(processes("template").empty());
}

TEST_CASE_FIXTURE(Site, "after a longer idle spell the template goes too, and a job brings both back") {
    NEEDS_TEMPLATE();
    app_keys = "template_timeout: 2s";
    start("main: {min_workers: 0, idle_timeout: 100ms}");
    AWAIT(processes("queue:work").empty());
    CHECK(processes("template").size() == 1);
    AWAIT(processes("template").empty());
    CHECK(run_job({{"do", "inspect"}})["result"]["opcache"] == true);
}

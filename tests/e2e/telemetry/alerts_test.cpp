#include <csignal>

#include <fmt/core.h>

#include "base/text.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "support/servers.hpp"

using namespace e2e;

namespace {

/// The notices that have reached this file, one on each line.
Jobs notices_in(const std::string& file, const std::string& kind) {
    Jobs found;
    for (const auto& line : split(os::read_if_there(file), '\n')) {
        if (const Json notice = Json::parse(line, nullptr, false);
            notice.is_object() && notice["kind"] == kind)
            found.push_back(notice);
    }
    return found;
}

} // namespace

TEST_CASE_FIXTURE(
    Site, "max_wait behind the only worker's first job: one alert with the real age, then one recovery") {
    // The receiver refuses its first request.
    put(root + "/hook.php",
        "<?php if (!file_exists('tried')) { touch('tried'); http_response_code(503); exit; }"
        "file_put_contents('hooks', file_get_contents('php://input') . \"\\n\", FILE_APPEND);");
    Server hook;
    hook.start({.argv = {"php", "-S", "127.0.0.1:" + hook.port(), "hook.php"}, .directory = root}, "started");
    launch.env["no_proxy"] = "*";
    top_keys = "alerts: {webhook: 'http://127.0.0.1:" + hook.port() + "/hunter2', command: sleep 999}";
    start("main: {queues: [{name: '<!here>', max_wait: 10s}], workers: 1}");
    hold("first", {{"queue", "<!here>"}});
    const double dispatched = dispatch({{"id", "second"}, {"queue", "<!here>"}});
    const auto notices = [&] { return notices_in(root + "/hooks", "max_wait"); };
    AWAIT(notices().size() == 1);
    CHECK(os::now() - dispatched > 10);
    CHECK(notices()[0]["state"] == "firing");
    CHECK_HAS(notices()[0]["text"].get<std::string>(), "the oldest job in &lt;!here&gt; has waited 1");
    AWAIT(queue("<!here>")["oldest_wait_seconds"] > 20);
    CHECK(status()["alerts"].size() == 1);
    open("first");
    AWAIT(notices().size() == 2 && status()["alerts"].empty());
    CHECK(notices()[1]["state"] == "resolved");
    CHECK(logged("webhook fails, and is tried again"));
    CHECK_FALSE(logged("hunter2"));
}

TEST_CASE_FIXTURE(
    Site, "a refused deploy, a killed job, failures, a backlog and an outage each reach a command once") {
    app_keys = "alerts: {min_failures: 2, command: [sh, -c, 'cat >>" + shared("alerts") +
               "; echo $DROVER_ALERT_KIND >>" + shared("alerts") + "']}";
    start("main: {workers: 1, max_backlog: 2}");
    const auto notices = [&](const char* kind) { return notices_in(shared("alerts"), kind).size(); };
    dispatch({{"id", "bad"}, {"count", 2}, {"do", "throw"}, {"with", "no"}});
    const int worker = hold("doomed");
    dispatch({{"count", 3}});
    switch_to("broken", "throw new Exception('no licence');");
    CHECK(drover({"restart"}).status == 1);
    AWAIT(notices("failures") + notices("max_backlog") + notices("deploy_refused") == 3);
    switch_to("two");
    must({"restart"});
    kill(worker, SIGKILL);
    AWAIT(notices("job_killed") == 1 && queue()["waiting"] == 0);
    must({"upgrade"});
    AWAIT(notices("max_backlog") + notices("deploy_refused") == 4);
    redis.kill();
    AWAIT(notices("broker_unreachable") == 1);
    CHECK(notices("failures") + notices("job_killed") == 2);
    CHECK_HAS(os::read_if_there(shared("alerts")), "\nmax_backlog\n");
}

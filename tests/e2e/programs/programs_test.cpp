#include <csignal>

#include <fmt/core.h>

#include "os/files.hpp"
#include "support/site.hpp"

using namespace e2e;

namespace {

/// The first process of the app's program with this name.
Json process_of(const Site& site, const std::string& name) {
    const Json app = site.app();
    for (const Json& program : app["programs"]) {
        if (program["name"] == name)
            return program["processes"][0];
    }
    return {};
}

int running_pid(const Site& site, const std::string& name) {
    AWAIT(process_of(site, name)["state"] == "running");
    return process_of(site, name)["pid"];
}

} // namespace

TEST_CASE_FIXTURE(Site, "programs run as configured, follow a deploy, and are steered by name") {
    app_keys = "php: [php, -d, precision=7]\n"
               "programs:\n"
               "  teller: {command: [php, -r, 'echo getcwd(), \" \", ini_get(\"precision\"), \"\\n\"; "
               "sleep(999);']}\n"
               "  steady: {command: sleep 998, restart_on_deploy: false}\n"
               "  broken: {command: sh -c 'echo no licence; exit 3', autostart: false}";
    top_keys = "programs: {top: {command: [sh, -c, 'echo $N $(umask) $PWD; exec sleep 997'], count: 2, "
               "first_instance: 5, umask: '027', directory: shared, env: {N: 'n{instance}'}}}";
    start("main: {workers: 1}");
    AWAIT(logged("releases/one 7") && logged("| n5 0027 " + root + "/shared") && logged("| n6 0027"));
    const int teller = running_pid(*this, "teller");
    const int steady = running_pid(*this, "steady");
    CHECK_HAS(must({"status"}), "top 6");

    switch_to("two");
    must({"restart", "--wait-drained"});
    CHECK_FALSE(is_alive(teller));
    AWAIT(logged("releases/two 7"));
    CHECK_HAS(must({"releases"}), "releases/one");
    must({"upgrade"});
    CHECK(running_pid(*this, "steady") == steady);

    kill(steady, SIGKILL);
    AWAIT(process_of(*this, "steady")["starts"] == 2 && logged("killed by SIGKILL; next start in"));
    CHECK(must({"stop", "top"}) == "top: stopped\n");
    must({"reload"});
    CHECK(processes("sleep 997").empty());
    CHECK(must({"start", "top"}) == "top: running\n");
    const auto before = processes("sleep 998");
    must({"restart", "shop/steady"});
    CHECK(processes("sleep 998").size() == 1);
    CHECK(processes("sleep 998") != before);

    const auto broken = drover({"start", "broken"});
    CHECK(broken.status == 1);
    CHECK_HAS(broken.text, "exited with status 3");
    CHECK_HAS(must({"logs", "broken"}), "| no licence");
    CHECK(drover({"stop", "main"}).status == 2);
    CHECK(drover({"stop", ""}).status == 2);
    run_job();
    must({"stop"});
    CHECK(processes("sleep 99").empty());
}

TEST_CASE_FIXTURE(Site, "a program gets its own signal, then KILL with its children, and never runs twice") {
    app_keys = "programs:\n"
               "  polite: {command: [sh, -c, 'trap \"echo bye; exit\" INT; while :; do sleep 0.05; done'], "
               "stop_signal: INT}\n"
               "  deaf: {command: [sh, -c, 'trap \"\" TERM; sleep 996 & wait'], stop_timeout: 500ms}\n"
               "  needed: {command: sleep 995, order: -1}";
    start("main: {workers: 1}");
    running_pid(*this, "polite");
    must({"stop", "polite"});
    AWAIT(logged("| bye"));

    const int deaf = running_pid(*this, "deaf");
    const int needed = running_pid(*this, "needed");
    master->signal(SIGKILL);
    master->wait();
    AWAIT(!is_alive(needed));
    CHECK(is_alive(deaf));
    start_master();
    AWAIT(!is_alive(deaf) && process_of(*this, "deaf")["starts"] == 1 && running_pid(*this, "deaf") != deaf);
    CHECK(processes("sleep 996").size() == 2);

    hold("job");
    master->signal(SIGTERM);
    AWAIT(processes("sleep 996").empty() && logged("since it did not stop in time"));
    CHECK(process_of(*this, "needed")["state"] == "running");
    open("job");
    CHECK(master->wait() == 0);
    CHECK(processes("sleep 995").empty());
}

#include <csignal>
#include <filesystem>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "support/site.hpp"

using namespace e2e;

namespace {

std::string binary_of(const Site& site) {
    return os::resolve(fmt::format("/proc/{}/exe", site.master->pid()));
}

std::string copy_binary(const Site& site) {
    std::filesystem::copy(binary_of(site), site.root + "/drover-new");
    return site.root + "/drover-new";
}

} // namespace

TEST_CASE_FIXTURE(Site, "an upgrade keeps pid, workers, running jobs, counters and renewals") {
    dotenv["RETRY_AFTER"] = "3";
    SUBCASE("with FFI") {}
    SUBCASE("without") {
        app_keys = "php: [php, -d, ffi.enable=0]";
    }
    start("main: {workers: 1, tries: 5, sleep: 100ms}, zero: {queues: [zero], min_workers: 0, idle_timeout: "
          "100ms}");
    must({"scale", "shop/main", "2"});
    run_job();
    const int busy = hold("long", {{"do", "chatter"}});
    AWAIT(pool("zero")["workers"].empty());
    const auto workers = pids();
    const auto fresh = copy_binary(*this);
    CHECK_HAS(must({"upgrade", fresh}), "upgraded");
    CHECK(binary_of(*this) == fresh);
    CHECK(status()["pid"] == master->pid());
    CHECK(pids() == workers);
    CHECK(pids("busy") == std::set{busy});
    CHECK(pool()["jobs"]["done"] == 1);
    AWAIT(contains(log().substr(log().find("upgraded from")), fmt::format("[{}]| chatter", busy)));
    run_job({{"queue", "zero"}});
    AWAIT(os::now() > starts("long")[0]["at"].get<double>() + 5);
    CHECK(started("long") == 1);
    open("long");
    kill(hold("killed"), SIGKILL);
    AWAIT(started("killed") == 2);
    CHECK(finished("long") == false);
}

TEST_CASE_FIXTURE(Site, "upgrades under load and churn lose nothing and leak nothing") {
    start("main: {workers: 2, max_jobs: 30}");
    stream({{"id", "flow"}, {"count", 600}, {"every", 0.005}});
    AWAIT(started() > 0);
    const long descriptors = descriptors_of(master->pid());
    for (int i = 0; i < 10; ++i)
        must({"upgrade"});
    AWAIT(ended() == 600 && pool()["jobs"]["done"] == 600);
    CHECK(started() == 600);
    AWAIT(descriptors_of(master->pid()) <= descriptors + 2);
}

TEST_CASE_FIXTURE(Site, "if the new binary cannot take over, the old one carries on") {
    start("main: {workers: 2}");
    hold("job");
    const auto old = binary_of(*this);
    const auto workers = pids();
    const auto script = [&](const std::string& name, const std::string& body) {
        put(root + "/" + name, "#!/bin/sh\n" + body + "\n");
        return root + "/" + name;
    };
    put(shared("truncated"), os::read_file(old, 5000));
    // This one passes the trial and fails only after the exec.
    const auto late = script("late", fmt::format("[ \"$1\" = take-over ] || export LD_PRELOAD={} FAULTS={} "
                                                 "ASAN_OPTIONS=verify_asan_link_order=0\nexec {} \"$@\"",
                                                 FAULTS_LIBRARY, shared(""), copy_binary(*this)));
    open("new-binary-fails");
    for (const auto& candidate :
         {shared("missing"), shared("truncated"), script("mute", "exit 0"), script("crash", "kill -SEGV $$"),
          script("vanishing", fmt::format("rm \"$0\"; exec {} \"$@\"", old)), late}) {
        const auto result = drover({"upgrade", candidate});
        CHECK_MESSAGE(result.status == 1, candidate);
        CHECK_HAS(result.text, "the old master carries on");
        CHECK(binary_of(*this) == old);
        CHECK(pids() == workers);
    }
    run_job();
    open("job");
    CHECK(finished("job") == false);
}

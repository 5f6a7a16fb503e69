// Deploys that no command asks for, and the moment for an upgrade.

#include <doctest/doctest.h>

#include "base/archive.hpp"
#include "policy/handover.hpp"
#include "policy/simulation/world.hpp"

using namespace drover;
using namespace drover::test;

namespace {

struct Linked : World {
    void start(int min_workers, bool follow_symlink = false) {
        auto file = host_of({pool_of("a", min_workers, 2)});
        file.apps[0].follow_symlink = follow_symlink;
        link = "/v1";
        load(file);
        run(60);
    }

    std::string release() { return app().current.launch.directory; }
};

} // namespace

TEST_CASE_FIXTURE(Linked, "symlink: a turned link deploys nothing without follow_symlink") {
    start(1);
    link = "/v2";
    run(60);
    CHECK(release() == "/v1");
}

TEST_CASE_FIXTURE(Linked,
                  "symlink: a broken release is tried once, and forgotten when the link is turned back") {
    start(1, true);
    broken.insert("/v2");
    link = "/v2";
    run(60);
    CHECK(logged("is refused") == 1);
    CHECK(app().refused.directory == "/v2");
    link = "/v1";
    run(2);
    CHECK(app().refused.generation == 0);
    link = "/v3";
    run(2);
    CHECK(release() == "/v3");
}

TEST_CASE_FIXTURE(Linked, "symlink: an app at zero workers whose release is deleted follows the link") {
    start(0);
    link = "/v2";
    deleted.insert("/v1");
    push("a", 1, 0.1);
    run(5);
    CHECK(finished == 1);
    CHECK(release() == "/v2");
}

TEST_CASE_FIXTURE(Linked, "symlink: a rescue that is refused is tried again every ten seconds") {
    start(0);
    link = "/v2";
    broken = {"/v1", "/v2"};
    push("a", 1, 0.1);
    run(35);
    CHECK(logged("is refused") == 4);
}

TEST_CASE_FIXTURE(Linked, "queue:restart: workers that were booting meanwhile run no job") {
    start(0);
    push("a", 4, 0.1);
    REQUIRE(run_until([&] { return !workers().empty(); }, 1));
    queue_restart();
    run(5);
    REQUIRE(finished == 4);
    for (const auto& job : started)
        CHECK(job.generation == 2);
}

TEST_CASE_FIXTURE(World, "upgrade: the moment comes even where workers are replaced all the time") {
    auto main = pool_of("a", 6, 6);
    main.max_jobs = 1;
    load(host_of({main}));
    push("a", 5000, 0.01);
    run(2);
    upgrade();
    CHECK(run_until([&] { return upgrades == 1; }, 3));
    const int finished_before = finished;
    run(2);
    CHECK(finished > finished_before);
}

TEST_CASE_FIXTURE(Linked, "upgrade: it waits for a deploy, and does not hold that up") {
    start(2);
    boot_time = 5;
    deploy("/v2");
    upgrade();
    REQUIRE(run_until([&] { return upgrades == 1; }, 30));
    CHECK(release() == "/v2");
}

TEST_CASE("upgrade: each cause of a deploy keeps the name under which version 0.1.0 stored it") {
    for (const char* cause :
         {"start", "reload", "restart", "queue:restart", "follow_symlink", "the present release cannot boot",
          "the refused code boots now", "to join the fleet", "restart --fleet", "the fleet"}) {
        Json stored;
        stored["apps"]["shop"]["current"]["cause"] = cause;
        const Json written = Archive::write(Archive::read<policy::Host>(stored));
        CHECK(written.at("apps").at("shop").at("current").at("cause") == cause);
    }
}

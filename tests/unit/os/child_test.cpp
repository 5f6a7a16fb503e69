#include <csignal>

#include <doctest/doctest.h>

#include "os/processes/child.hpp"

using namespace drover;

namespace {

struct Parent {
    os::Loop loop;
    os::Reaper reaper{loop, [this] { loop.stop(); }};
    os::Exit exit;
    std::unique_ptr<os::Child> child;

    void start(const std::vector<std::string>& argv, Seconds time_limit = 0) {
        const auto on_exit = [this](const os::Exit& given) {
            exit = given;
            child.reset();
        };
        child = std::make_unique<os::Child>(reaper, os::Command{.argv = argv},
                                            os::Child::Options{.on_exit = on_exit, .time_limit = time_limit});
    }
};

} // namespace

TEST_CASE_FIXTURE(Parent, "child: its status and all that it printed arrive together") {
    start({"/bin/sh", "-c", "echo out; echo error >&2; exit 3"});
    loop.run();
    CHECK(exit.code() == 3);
    CHECK(exit.output == "out\nerror\n");
    CHECK_FALSE(exit.timed_out);
}

TEST_CASE_FIXTURE(Parent, "child: it is killed at its time limit") {
    start({"/bin/sleep", "1000"}, 0.01);
    loop.run();
    CHECK(exit.timed_out);
    CHECK(exit.signal() == SIGKILL);
}

TEST_CASE_FIXTURE(Parent, "child: one whose owner goes away is killed, and leaves no zombie") {
    start({"/bin/sleep", "1000"});
    const pid_t pid = child->pid();
    child.reset();
    CHECK(reaper.awaits_killed());
    loop.run();
    CHECK_FALSE(reaper.awaits_killed());
    CHECK(kill(pid, 0) == -1);
}

TEST_CASE_FIXTURE(Parent, "child: a program that cannot be executed is named in its failure") {
    start({"/no/such/program"});
    loop.run();
    CHECK(exit.code() == 127);
    CHECK(exit.failure().find("/no/such/program") != std::string::npos);
}

// What becomes of a job, and of its processes, when its worker or its master dies.

#include <csignal>
#include <filesystem>

#include <sys/xattr.h>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/processes/cgroup.hpp"
#include "os/processes/process.hpp"
#include "support/site.hpp"

using namespace e2e;

namespace {

const char* const reserved = "shop_queues:default:reserved";

void await_job_age(Site& site, int pid, double seconds) {
    AWAIT(std::ranges::any_of(site.pool()["workers"], [&](const Json& worker) {
        return worker["pid"] == pid && worker["job"].is_object() && worker["job"]["seconds"] > seconds;
    }));
}

} // namespace

TEST_CASE_FIXTURE(Site, "a job four times as long as retry_after starts once, also while its worker drains") {
    dotenv["RETRY_AFTER"] = "2";
    start("main: {workers: 3, tries: 5, sleep: 100ms}");
    const int pid = hold("long", {{"bytes", 300'000}});
    await_job_age(*this, pid, 4);
    must({"restart"});
    await_job_age(*this, pid, 8);
    open("long");
    finished("long");
    AWAIT(redis.command({"DBSIZE"}) == "0");
}

TEST_CASE_FIXTURE(Site, "short jobs cost no write, and a reservation that has ended is not brought back") {
    dotenv["RETRY_AFTER"] = "6";
    start("main: {workers: 1}");
    dispatch({{"id", "short"}, {"count", 50}});
    AWAIT(ended() == 50);
    CHECK(redis.info("cmdstat_zadd:calls=") == 50); // Laravel's own, one in each pop
    const int pid = hold("long");
    redis.command({"DEL", reserved});
    AWAIT(redis.info("cmdstat_zadd:calls=") > 51);
    kill(pid, SIGKILL);
    run_job();
    CHECK(redis.command({"DBSIZE"}) == "0");
    CHECK(started("long") == 1);
}

TEST_CASE_FIXTURE(Site,
                  "when master and worker are killed, another master retries the job after retry_after") {
    dotenv["RETRY_AFTER"] = "3";
    start("main: {workers: 1, tries: 2}");
    const int pid = hold("job");
    const auto other = begin({"run", "--socket", "run/other.sock"});
    await_job_age(*this, pid, 5);
    CHECK(started("job") == 1);
    master->signal(SIGKILL);
    master->wait();
    kill(pid, SIGKILL);
    const double killed = os::now();
    open("job");
    AWAIT(ended("job") == 1);
    CHECK(started("job") == 2);
    CHECK(starts("job")[1]["at"] > killed + 1);
    other->signal(SIGQUIT);
    CHECK(other->wait() == 0);
}

TEST_CASE_FIXTURE(Site, "a killed worker's job restarts at once, and the log names job and signal") {
    dotenv["RETRY_AFTER"] = "600";
    start("main: {workers: 2, tries: 2}");
    kill(hold("job"), SIGKILL);
    const double killed = os::now();
    AWAIT(started("job") == 2);
    CHECK(starts("job")[1]["at"] < killed + 2);
    CHECK(starts("job")[1]["attempt"] == 2);
    AWAIT(logged("died during App\\Jobs\\Task (id "));
    CHECK(logged("attempt 1): killed by SIGKILL"));
}

TEST_CASE_FIXTURE(Site, "a hand-back respects tries and backoff") {
    dotenv["RETRY_AFTER"] = "600";
    start("main: {workers: 1}");
    dispatch({{"id", "once"}, {"do", "exit"}, {"with", 0}, {"backoff", 500}});
    AWAIT(failed_jobs().size() == 1);
    CHECK(started("once") == 1);
    CHECK_HAS(failed_jobs()[0]["exception"].get<std::string>(), "MaxAttemptsExceededException");
    CHECK_HAS(failed_jobs()[0]["exception"].get<std::string>(), "crashed its worker: exited with status 0");
    dispatch({{"id", "patient"}, {"do", "dieOnce"}, {"tries", 2}, {"backoff", 3}});
    AWAIT(ended("patient") == 1);
    CHECK(starts("patient")[1]["at"].get<double>() - starts("patient")[0]["at"].get<double>() > 2);
}

TEST_CASE_FIXTURE(Site, "a job that exhausts memory on every try fails with the cause, among good ones") {
    dotenv["RETRY_AFTER"] = "600";
    start("main: {workers: 2, tries: 0, max_crashes: 3}");
    dispatch({{"id", "early"}, {"count", 50}});
    dispatch({{"id", "bad"}, {"do", "exhaustMemory"}});
    dispatch({{"id", "late"}, {"count", 50}});
    AWAIT(failed_jobs().size() == 1 && ended() == 100);
    CHECK_HAS(failed_jobs()[0]["exception"].get<std::string>(), "Allowed memory size");
    CHECK(started("bad") == 3);
    CHECK(redis.command({"DBSIZE"}) == "0");
    artisan({"queue:retry", "all"});
    AWAIT(started("bad") == 6 && failed_jobs().size() == 1);
}

TEST_CASE_FIXTURE(Site, "a job that Laravel times out is handed back without waiting for retry_after") {
    dotenv["RETRY_AFTER"] = "600";
    start("main: {workers: 1, tries: 2, timeout: 1}");
    hold("slow");
    AWAIT(failed_jobs().size() == 1 && pool()["exits"] == Json{{"timeout", 2}});
    CHECK(started("slow") == 2);
    CHECK(pool()["jobs"]["failed"] == 1);
    AWAIT(logged("ran past its timeout of 1s"));
}

TEST_CASE_FIXTURE(
    Site, "a job that Laravel's alarm cannot interrupt is killed after its own timeout and the grace") {
    start("main: {workers: 1, timeout: 600, kill_grace: 1s}");
    const int pid = hold("hung", {{"do", "shell"}, {"with", "sleep 7001"}, {"timeout", 1}});
    AWAIT(!is_alive(pid));
    CHECK(os::now() > starts("hung")[0]["at"].get<double>() + 1.9);
    AWAIT(logged("killed App\\Jobs\\Task (id "));
    CHECK(logged("past its timeout of 1s and kill_grace"));
    CHECK(processes("sleep 7001").empty());
    AWAIT(failed_jobs().size() == 1);
}

TEST_CASE_FIXTURE(Site,
                  "a job past kill_memory is killed with the figure, also for what its subprocess holds") {
    app_keys = "php: [php, -d, memory_limit=-1]";
    start("main: {workers: 1, memory: 64M, kill_memory: 150M}");
    run_job({{"do", "keep"}, {"with", 80}});
    hold("own", {{"do", "grow"}, {"with", 200}});
    AWAIT(failed_jobs().size() == 1);
    hold("child", {{"do", "shell"},
                   {"with", "{php} -d memory_limit=-1 -r '$kept = str_repeat(7, 200 << 20); sleep(7002);'"}});
    AWAIT(failed_jobs().size() == 2);
    CHECK(pool()["exits"] == Json{{"memory", 1}, {"kill_memory", 2}});
    AWAIT(count_in(log(), "): uses ") == 2 && logged("above the kill_memory of 150M"));
    CHECK(processes("7002").empty());
}

TEST_CASE_FIXTURE(
    Site, "a killed job's subprocesses are gone before its next try, and no other process is touched") {
    start("main: {workers: 2, tries: 2}");
    Child stranger({.argv = {"sleep", "7003"}});
    hold("neighbour", {{"do", "shell"}, {"with", "setsid sleep 7004 >/dev/null & sleep 7005"}});
    const int pid = hold("job", {{"do", "shell"},
                                 {"with", "if mkdir {shared}/tried; then (setsid sleep 7010 >/dev/null &); "
                                          "(env -i sleep 7011 &); env -i setsid sleep 7012 & sleep 7013; "
                                          "else pgrep -c -x -f 'sleep 701[0-3]'; fi"}});
    AWAIT(processes("sleep 701").size() >= 5);
    await_job_age(*this, pid, 1.5);
    kill(pid, SIGKILL);
    AWAIT(ended("job") == 1);
    CHECK(entries("end", "job")[0]["result"] == "0\n");
    CHECK_FALSE(stranger.has_exited());
    CHECK(processes("sleep 7004").size() == 2); // itself, and the shell that names it
    AWAIT(std::ranges::none_of(os::children_of(master->pid()), &os::Process::zombie));
    must({"stop", "--now"});
    CHECK(processes("sleep 700") == std::set{stranger.pid()});
}

TEST_CASE_FIXTURE(Site, "what a finished job left running outlives its worker, but not the master") {
    start("main: {workers: 1}");
    run_job({{"do", "shell"}, {"with", "setsid sleep 7020 >/dev/null 2>&1 &"}});
    must({"restart", "--wait-drained"});
    CHECK(processes("sleep 7020").size() == 1);
    must({"stop"});
    CHECK(processes("sleep 7020").empty());
}

TEST_CASE_FIXTURE(Site, "in a delegated cgroup even a subprocess without any tie is killed with its job") {
    const auto cgroup = fmt::format("{}/drover-test-{}", os::Machine().cgroup(), getpid());
    std::error_code refused;
    SKIP_UNLESS(!os::Machine().cgroup().empty() && std::filesystem::create_directory(cgroup, refused),
                "no cgroup can be created here");
    const std::shared_ptr<const char> owner(cgroup.c_str(), rmdir);
    setxattr(cgroup.c_str(), "user.delegate", "1", 1, 0);
    SKIP_UNLESS(os::is_delegated(cgroup), "this kernel cannot mark a cgroup as delegated");
    launch.argv = {"sh", "-c", "echo $$ >" + cgroup + "/cgroup.procs && exec \"$@\"", "sh"};
    start("main: {workers: 1}");
    const int pid =
        hold("job", {{"do", "shell"}, {"with", "(env -i setsid sleep 7030 >/dev/null &); sleep 7031"}});
    AWAIT(processes("sleep 703").size() == 3);
    kill(pid, SIGKILL);
    AWAIT(failed_jobs().size() == 1);
    CHECK(processes("sleep 703").empty());
    must({"stop"});
    CHECK(master->wait() == 0);
    CHECK(rmdir(cgroup.c_str()) == 0);
}

TEST_CASE_FIXTURE(Site, "as PID 1 it reaps orphans, and drains on TERM, INT and QUIT") {
    launch.argv = {"unshare", "--pid", "--fork", "--mount-proc"};
    SKIP_UNLESS(run({"unshare", "--pid", "--fork", "--mount-proc", "true"}).status == 0,
                "no pid namespace can be created here");
    for (const int signal : {SIGTERM, SIGINT, SIGQUIT}) {
        start("main: {workers: 1}");
        CHECK(status()["pid"] == 1);
        const int outer_pid = os::children_of(master->pid()).at(0).pid;
        const auto children = os::children_of(outer_pid).size();
        run_job({{"do", "shell"}, {"with", "(sleep 0.1 >/dev/null &)"}});
        AWAIT(os::children_of(outer_pid).size() == children);
        const auto id = fmt::format("last{}", signal);
        hold(id);
        kill(outer_pid, signal);
        AWAIT(status()["state"] == "stopping");
        open(id);
        CHECK(master->wait() == 0);
        CHECK(finished(id) == false);
    }
}

TEST_CASE_FIXTURE(Site, "the next master renews a survivor's job, and counts it against the cap") {
    dotenv["RETRY_AFTER"] = "4";
    start("main: {workers: 2, tries: 5, sleep: 100ms}");
    const auto old = pids();
    const int survivor = hold("long", {{"do", "chatter"}});
    master->signal(SIGKILL);
    master->wait();
    AWAIT(processes("queue:work") == std::set{survivor} && processes("template").empty());
    start_master();
    dispatch({{"id", "short"}, {"count", 6}, {"do", "sleep"}, {"with", 0.2}});
    AWAIT(ended("short") == 6);
    await_job_age(*this, survivor, 9);
    open("long");
    CHECK(finished("long") == false);
    CHECK(most_at_once() == 2);
    AWAIT(std::ranges::none_of(old, is_alive) && pids("idle").size() == 2 && pool()["workers"].size() == 2);
    // Laravel's line about the job's end. Without FFI, a fork's output has died with its master.
    AWAIT((forks() && !php_has("ffi")) || contains(master->text(), fmt::format("[{}]| ", survivor)));
    CHECK(redis.command({"DBSIZE"}) == "0");
    CHECK(problems() == "[]");
}

TEST_CASE_FIXTURE(Site,
                  "the next master hands back the job of a survivor that dies, before or after its start") {
    dotenv["RETRY_AFTER"] = "600";
    start("main: {workers: 2, tries: 2}");
    const int early = hold("early", {{"do", "shell"}, {"with", "mkdir {shared}/tried && setsid sleep 7040"}});
    const int late = hold("late");
    AWAIT(processes("sleep 7040").size() == 2);
    master->signal(SIGKILL);
    master->wait();
    kill(early, SIGKILL);
    start_master();
    AWAIT(ended("early") == 1);
    CHECK(processes("sleep 7040").empty());
    CHECK(started("late") == 1);
    kill(late, SIGKILL);
    AWAIT(started("late") == 2);
}

TEST_CASE_FIXTURE(Site, "a survivor that hangs in its boot holds no slot") {
    switch_to("one", "if (@mkdir(config('app.shared') . '/hung')) sleep(1000);");
    configure("main: {workers: 1}");
    start_master();
    AWAIT(std::filesystem::exists(shared("hung")));
    master->signal(SIGKILL);
    master->wait();
    start_master();
    run_job();
    must({"restart"});
    CHECK(pool()["workers"][0]["leaving"] == "detached");
}

TEST_CASE_FIXTURE(Site, "kill_memory does not count what an earlier job left running") {
    start("main: {workers: 1, memory: 64M, kill_memory: 100M}");
    run_job(
        {{"do", "shell"},
         {"with",
          "{php} -r 'while (!file_exists(\"{shared}/grow\")) usleep(9000); $kept = str_repeat(7, 110 << 20); "
          "touch(\"{shared}/grown\"); sleep(99);' >/dev/null & sleep 0.5"}});
    const int pid = hold("innocent");
    open("grow");
    AWAIT(std::filesystem::exists(shared("grown")));
    await_job_age(*this, pid, os::now() - starts("innocent")[0]["at"].get<double>() + 0.5);
    open("innocent");
    CHECK(finished("innocent") == false);
}

TEST_CASE_FIXTURE(Site, "a process that has been given a dead worker's pid is not taken for it") {
    start("main: {workers: 1, tries: 2}");
    const int pid = hold("job");
    master->signal(SIGKILL);
    master->wait();
    kill(pid, SIGKILL);
    // A pid cannot be asked for, so the worker's entry is given the stranger's.
    Child stranger({.argv = {"sh", "-c", "sleep 7050; exit"}});
    AWAIT(processes("sleep 7050").size() == 2);
    const auto file = os::match_files(root + "/run/drover.sock.d", "*.worker").at(0);
    Json entry = Json::parse(os::read_file(file, 4096));
    entry["pid"] = stranger.pid();
    put(file, entry.dump());
    start_master();
    AWAIT(started("job") == 2);
    must({"stop", "--now"});
    CHECK(processes("sleep 7050").size() == 2);
}

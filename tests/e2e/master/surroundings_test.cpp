// Faults in what is around the master.

#include <csignal>
#include <filesystem>
#include <fstream>

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/sockets/unix_socket.hpp"
#include "support/site.hpp"

using namespace e2e;

namespace {

/// See faults.cpp. `app_too` lets the faults reach PHP.
void allow_faults(Site& site, bool app_too) {
    site.launch.env = {{"LD_PRELOAD", FAULTS_LIBRARY},
                       {"FAULTS", site.shared("")},
                       {"ASAN_OPTIONS", "verify_asan_link_order=0"}};
    if (!app_too)
        site.app_keys = "env: {FAULTS: /nowhere}";
}

void end_fault(const Site& site, const std::string& fault) {
    std::filesystem::remove(site.shared(fault));
}

} // namespace

TEST_CASE("a password-protected Redis is down for a while, and work resumes unaided") {
    Site site({"--appendonly", "yes"}, "hunter2");
    site.start(
        "main: {min_workers: 2, sleep: 500ms}, zero: {queues: [zero], min_workers: 0, idle_timeout: 100ms}");
    const auto workers = site.pids();
    const double cpu_before = cpu_seconds_of(site.master->pid());
    const double down = os::now();
    site.redis.kill();
    AWAIT(contains(site.problems(),
                   fmt::format("cannot use Redis at 127.0.0.1:{}: Connection refused", site.redis.port())));
    const double outage = std::stod(variable("DROVER_TEST_OUTAGE", "8"));
    for (; os::now() < down + outage; sleep(1))
        CHECK_HAS(site.must({"status"}), "Connection refused");
    CHECK(cpu_seconds_of(site.master->pid()) - cpu_before < outage / 10);
    CHECK(count_in(site.log(), "\n") < 30);
    site.redis.start();
    CHECK(workers.contains(site.run_job()["pid"]));
    site.run_job({{"queue", "zero"}});
    AWAIT(site.problems() == "[]");
    CHECK_FALSE(site.logged("hunter2"));
}

TEST_CASE_FIXTURE(Site,
                  "after a failover, master and workers leave the old node, which keeps its connections") {
    Proxy proxy(redis.port());
    Redis replica(root + "/shared", {"--replicaof", "127.0.0.1", std::to_string(redis.port())});
    redis.command({"CONFIG", "SET", "repl-diskless-sync-delay", "0"});
    dotenv["REDIS_PORT"] = std::to_string(proxy.port());
    dotenv["RETRY_AFTER"] = "6";
    start("main: {workers: 2, sleep: 300ms, tries: 5}");
    AWAIT(contains(replica.command({"ROLE"}), "connected"));
    const long roles = redis.info("cmdstat_role:calls=");
    AWAIT(redis.info("cmdstat_role:calls=") > roles + 1);
    CHECK_FALSE(logged("cannot use Redis"));
    const auto workers = pids();
    hold("long");
    AWAIT(replica.command({"ZCARD", "shop_queues:default:reserved"}) == "1");
    replica.command({"REPLICAOF", "NO", "ONE"});
    redis.command({"REPLICAOF", "127.0.0.1", std::to_string(replica.port())});
    proxy.target = replica.port();
    stream({{"id", "after"}, {"count", 5}});
    AWAIT(ended("after") == 5);
    AWAIT(pool()["depth"] == "tracking" && problems() == "[]");
    AWAIT(os::now() > starts("long")[0]["at"].get<double>() + 9);
    CHECK(started("long") == 1);
    CHECK(pids() == workers);
}

TEST_CASE_FIXTURE(Site, "workers whose connections go silent show in status, and are replaced") {
    Proxy proxy(redis.port());
    dotenv["REDIS_PORT"] = std::to_string(proxy.port());
    dotenv["CACHE_STORE"] = "array";
    start("main: {workers: 2, pop_timeout: 6s, sleep: 200ms}");
    const auto old = pids();
    proxy.silence();
    stream({{"id", "backlog"}, {"count", 20}});
    AWAIT(pids("stuck") == old);
    CHECK_HAS(problems(), "2 workers stuck while fetching a job");
    AWAIT(ended() == 20);
    AWAIT(std::ranges::none_of(old, is_alive) && logged("killed: stuck for "));
}

TEST_CASE_FIXTURE(Site, "work goes on while Redis is slow, and after it is flushed") {
    Proxy proxy(redis.port());
    dotenv["REDIS_PORT"] = std::to_string(proxy.port());
    start("main: {min_workers: 0, idle_timeout: 100ms}");
    proxy.delay_ms = 100;
    run_job();
    proxy.delay_ms = 0;
    hold("running");
    redis.command({"FLUSHALL"});
    redis.command({"SCRIPT", "FLUSH"});
    run_job();
    open("running");
    CHECK(finished("running") == false);
    AWAIT(pool()["workers"].empty());
    run_job();
}

TEST_CASE("a job killed while Redis is down is handed back once it has loaded its data") {
    Site site({"--key-load-delay", "2000", "--loading-process-events-interval-bytes", "1024",
               "--enable-debug-command", "yes"});
    site.dotenv["RETRY_AFTER"] = "600";
    site.start("main: {workers: 1, tries: 2}");
    const int pid = site.hold("job");
    site.redis.command({"DEBUG", "POPULATE", "1500"});
    site.redis.command({"SAVE"});
    site.redis.kill();
    kill(pid, SIGKILL);
    AWAIT(site.logged("died during"));
    site.open("job");
    site.redis.start("Loading RDB");
    AWAIT(contains(site.problems(), "LOADING"));
    AWAIT(site.ended("job") == 1);
}

TEST_CASE_FIXTURE(Site, "while DNS hangs the master answers, serves every queue, and can stop") {
    allow_faults(*this, false);
    dotenv["REDIS_HOST"] = "localhost";
    open("dns-hangs");
    start("main: {queues: [a, b], min_workers: 0, sleep: 200ms}");
    CHECK_HAS(problems(), "lookup hangs");
    run_job({{"queue", "b"}});
    run_job({{"queue", "a"}});
    SUBCASE("and it recovers") {
        end_fault(*this, "dns-hangs");
        AWAIT(pool()["depth"] == "tracking");
    }
    SUBCASE("and it never does") {
        must({"stop"});
        CHECK(master->wait() == 0);
    }
}

TEST_CASE_FIXTURE(Site, "a step of the clock kills no job and no worker") {
    allow_faults(*this, true);
    dotenv["RETRY_AFTER"] = "600";
    start("main: {workers: 1, max_time: 1h, timeout: 60}");
    const int pid = hold("job");
    const auto expiry = [&] {
        const auto member = redis.command({"ZRANGE", "shop_queues:default:reserved", "0", "0", "WITHSCORES"});
        return std::stol(member.substr(member.rfind('\n'))) - time(nullptr);
    };
    CHECK(expiry() <= 600);
    open("clock-ahead");
    AWAIT(expiry() > 7200);
    open("clock-behind");
    end_fault(*this, "clock-ahead");
    AWAIT(expiry() < 0);
    open("job");
    CHECK(finished("job") == false);
    CHECK(run_job()["pid"] == pid);
}

TEST_CASE_FIXTURE(Site, "when fork fails, status says so, and the pool grows once it works") {
    allow_faults(*this, true);
    start("main: {workers: 1}");
    open("fork-fails");
    const auto scaled = drover({"scale", "shop", "3"});
    CHECK(scaled.status == 1);
    CHECK_HAS(scaled.text, "cannot fork: Resource temporarily unavailable");
    run_job();
    end_fault(*this, "fork-fails");
    AWAIT(pids().size() == 3);
}

TEST_CASE_FIXTURE(Site, "short of descriptors, the master runs the workers that it can, and still answers") {
    start("main: {workers: 1}");
    rlimit limit{};
    prlimit(master->pid(), RLIMIT_NOFILE, nullptr, &limit);
    const rlimit low{static_cast<rlim_t>(descriptors_of(master->pid()) + 24), limit.rlim_max};
    REQUIRE(prlimit(master->pid(), RLIMIT_NOFILE, &low, nullptr) == 0);
    CHECK_HAS(drover({"scale", "shop", "10"}).text, "Too many open files");
    run_job();
    {
        std::vector<os::Fd> idlers(40);
        std::ranges::generate(idlers, [&] { return os::connect_to(root + "/run/drover.sock", SOCK_STREAM); });
        run_job();
    }
    CHECK(pids().size() < 10);
    prlimit(master->pid(), RLIMIT_NOFILE, &limit, nullptr);
    AWAIT(pids().size() == 10);
}

TEST_CASE_FIXTURE(Site, "on a full disk jobs run, are renewed and are handed back") {
    SKIP_UNLESS(unshare(CLONE_NEWNS) == 0 && mount("", "/", "", MS_REC | MS_PRIVATE, "") == 0 &&
                    mount("tmpfs", (root + "/run").c_str(), "tmpfs", 0, "size=768k") == 0,
                "no file system can be mounted here");
    const std::shared_ptr<void> mounted(nullptr, [&](void*) {
        drover({"stop", "--now"});
        umount2((root + "/run").c_str(), MNT_DETACH);
    });
    const os::Fd full(::open("/dev/full", O_WRONLY | O_CLOEXEC));
    launch.output = full.get();
    dotenv["RETRY_AFTER"] = "3";
    start("main: {workers: 1, tries: 5, sleep: 100ms}");
    std::ofstream(root + "/run/filler") << std::string(1 << 20, 'x');
    must({"scale", "shop", "3"});
    const int first = hold("first", {{"bytes", 20'000}});
    hold("second", {{"bytes", 20'000}});
    AWAIT(os::now() > starts("second")[0]["at"].get<double>() + 5);
    CHECK(started() == 2);
    kill(first, SIGKILL);
    AWAIT(started("first") == 2);
    AWAIT(pids().size() == 3);
    std::ofstream(root + "/run/more") << std::string(1 << 20, 'x');
    const auto paused = drover({"pause"});
    CHECK(paused.status == 1);
    CHECK_HAS(paused.text, "No space left");
    CHECK(status()["log_lines_dropped"] > 0);
}

TEST_CASE_FIXTURE(Site, "a stalled log reader costs lines, which are counted, and nothing else") {
    std::array<int, 2> ends{};
    REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
    const os::Fd reader(ends[0]);
    const os::Fd writer(ends[1]);
    launch.output = writer.get();
    start("main: {workers: 1}");
    run_job({{"do", "shout"}, {"with", 8}});
    const long before = figure_of(master->pid(), "RssAnon:");
    // In three jobs, so that each ends well within a wait's limit on a busy host.
    for (int part = 0; part < 3; ++part)
        run_job({{"do", "shout"}, {"with", 8}});
    CHECK(status()["log_lines_dropped"] > 20'000);
    if (!is_sanitized())
        CHECK(figure_of(master->pid(), "RssAnon:") < before + 2048);
    fcntl(reader.get(), F_SETFL, O_NONBLOCK);
    std::string text;
    std::vector<char> chunk(1 << 16);
    AWAIT([&] {
        for (ssize_t got = 0; (got = read(reader.get(), chunk.data(), chunk.size())) > 0; usleep(1000))
            text.append(chunk.data(), static_cast<std::size_t>(got));
        must({"resume"});
        return contains(text, "of this log had to be dropped");
    }());
    must({"stop"});
    CHECK(master->wait() == 0);
}

TEST_CASE_FIXTURE(Site, "control clients that stall or send rubbish hold nobody up") {
    start("main: {workers: 1}");
    const auto connect = [&] { return os::connect_to(root + "/run/drover.sock", SOCK_STREAM); };
    const long descriptors = descriptors_of(master->pid());
    std::vector<os::Fd> stalled(300);
    std::ranges::generate(stalled, connect);
    for (const std::string& rubbish :
         Words{"\n", "GET / HTTP/1.1\r\n\r\n", std::string(5000, '[') + "\n", std::string(100'000, 'x'),
               to_line({{"command", 7}}), to_line({{"command", "attach"}, {"target", "guess"}})}) {
        const auto client = connect();
        send(client.get(), rubbish.data(), rubbish.size(), MSG_NOSIGNAL);
        std::string answer(200, 0);
        CHECK(read(client.get(), answer.data(), answer.size()) > 0);
        CHECK_FALSE(contains(answer, R"("status":0)"));
    }
    CHECK(descriptors_of(master->pid()) < descriptors + 80);
    must({"restart"});
    run_job();
}

TEST_CASE_FIXTURE(Site, "a worker that forges or floods its channel is cut off, and its job is left alone") {
    dotenv["RETRY_AFTER"] = "2";
    start("main: {workers: 2, tries: 5, sleep: 100ms}");
    Json forgery;
    SUBCASE("rubbish") {
        forgery = {{"text", "}{\n"}, {"times", 1}};
    }
    SUBCASE("an impossible report") {
        forgery = {{"text", R"({"type":"ready","host":"127.0.0.1","port":1})"
                            "\n"},
                   {"times", 1}};
    }
    SUBCASE("a line without end") {
        forgery = {{"text", std::string(10'000, 'x')}, {"times", 100'000}};
    }
    SUBCASE("a flood") {
        forgery = {{"text", R"({"type":"fatal","text":"again"})"
                            "\n"},
                   {"times", 100'000'000}};
    }
    forgery["gate"] = "job";
    const int pid = hold("job", {{"do", "forge"}, {"with", forgery}});
    AWAIT(logged("so it is disconnected") && entries("forged").size() == 1);
    run_job();
    AWAIT(os::now() > starts("job")[0]["at"].get<double>() + 3);
    open("job");
    CHECK(finished("job") == false);
    AWAIT(!is_alive(pid) && pids().size() == 2);
    CHECK(redis.command({"DBSIZE"}) == "0");
}

TEST_CASE_FIXTURE(Site, "a key that Redis refuses to read costs only its own pool its depth") {
    redis.command({"SET", "shop_queues:odd", "not a list"});
    start("main: {queues: [odd, even], min_workers: 0, sleep: 200ms}, other: {min_workers: 0, idle_timeout: "
          "100ms}");
    AWAIT(contains(problems(), "refuses to count the jobs in odd: WRONGTYPE"));
    run_job({{"queue", "even"}});
    AWAIT(pool("other")["workers"].empty() && pool("other")["depth"] == "tracking");
    CHECK(pool()["depth"] == "unknown");
    redis.command({"DEL", "shop_queues:odd"});
    AWAIT(pool()["depth"] == "tracking");
}

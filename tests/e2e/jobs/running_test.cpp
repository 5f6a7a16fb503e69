// What a running job is doing, and cancelling it.

#include <csignal>
#include <filesystem>

#include "control/client.hpp"
#include "os/files.hpp"
#include "os/sockets/tcp.hpp"
#include "support/jobs.hpp"
#include "support/servers.hpp"

using namespace e2e;

namespace {

struct Running : JobSite {
    /// Starts a job that runs this code, and gives its id.
    std::string begin_job(const std::string& name, const std::string& code, Json request = Json::object()) {
        request.update({{"id", name}, {"do", "php"}, {"with", code}});
        dispatch(request);
        AWAIT(started(name) == 1);
        return id_of({"--state", "running"});
    }

    Json await_waiting_on(const std::string& id, const std::string& kind) {
        Json waiting;
        AWAIT((waiting = api("jobs-show?brief=true&ids=" + id)["waiting_on"]).is_object() &&
              waiting["kind"] == kind);
        return waiting;
    }
};

bool kernel_shows_system_call_of(int child) {
    const os::Fd memory(open(fmt::format("/proc/{}/mem", child).c_str(), O_RDONLY | O_CLOEXEC));
    return memory && !os::read_if_there(fmt::format("/proc/{}/syscall", child)).empty();
}

} // namespace

TEST_CASE_FIXTURE(
    Running, "running jobs: show has the arguments, the usage and the subprocess, and disturbs nothing") {
    SUBCASE("Redis") {}
    SUBCASE("a database") {
        dotenv["QUEUE_CONNECTION"] = "database";
    }
    start("main: {workers: 1}");
    run_php("$until = microtime(true) + 0.5; while (microtime(true) < $until);");
    const int worker = hold("7", {{"kind", "Tagged"}});
    dispatch({{"id", "behind"}});
    AWAIT(found({"--tag", "order:7"}) == 1);
    CHECK(listed()[0]["state"] == "running");
    CHECK(listed()[1]["state"] == "ready");
    CHECK(counted({"--state", "running"}) == 1);
    const Json job = shown(id_of({"--state", "running", "--search", "HOLD"}));
    CHECK(found({"--state", "running", "--search", "deed"}) == 0);
    CHECK(job["pid"] == worker);
    CHECK(job["tags"] == Json::array({"billing", "order:7"}));
    CHECK(job["memory_bytes"] > 1 << 20);
    CHECK(job["cpu_seconds"] < cpu_seconds_of(worker) - 0.05);
    CHECK_HAS(job["arguments"].get<std::string>(), "deed: \"hold\"");
    open("7");
    CHECK(finished("7") == false);
    finished("behind");

    const auto id = begin_job(
        "shell",
        "exec('PASSWORD=' . strrev('2retnuh') . ' sh -c \"exec sleep 7311\" ' . strrev('2retnuh'));");
    AWAIT(await_waiting_on(id, "subprocess")["program"] == "sleep");
    const auto text = must({"jobs", "show", id});
    CHECK_HAS(text, "waiting on  a subprocess: sleep");
    CHECK_FALSE(contains(text, "hunter2"));
    must({"jobs", "cancel", id});
    CHECK(processes("sleep 7311").empty());
}

TEST_CASE_FIXTURE(Running, "running jobs: an HTTP request is shown without its secrets") {
    SKIP_UNLESS(std::filesystem::exists(vendor() + "/guzzlehttp/guzzle"),
                "this Laravel comes without Guzzle");
    const Port silent;
    const os::Fd listener = os::listen_tcp("127.0.0.1", silent.number);
    start("main: {workers: 1}");
    const auto id = begin_job(
        "http",
        fmt::format(
            R"(\Illuminate\Support\Facades\Http::withOptions(['proxy' => ''])->timeout(90)->withToken('hunter2')
                ->post('http://me:hunter2@127.0.0.1:{}/v1/orders/4711/bot12:hunter2/pay?key=hunter2', ['a' => 'hunter2']);)",
            silent.number));
    const Json waiting = await_waiting_on(id, "http");
    CHECK(waiting["text"] ==
          fmt::format("an HTTP request: POST 127.0.0.1:{}/v1/orders/4711/*/pay", silent.number));
    CHECK(waiting["port"] == silent.number);
    CHECK_FALSE(contains(waiting.dump(), "hunter2"));
    must({"jobs", "cancel", id});
}

TEST_CASE_FIXTURE(Running, "running jobs: a query is shown without its values") {
    SKIP_UNLESS(is_installed("/usr/sbin/mariadbd") && php_has("pdo_mysql"), "needs MariaDB and pdo_mysql");
    const MariaDb server(*this);
    start("main: {workers: 1}");
    const auto id =
        begin_job("query", R"(app('db')->connection(config('queue.connections.database.connection'))
        ->select("select sleep(?), 'hunter2', 4711 from dual", [90]);)");
    AWAIT(await_waiting_on(id, "query")["sql"] == "select sleep(?), ?, ? from dual");
    must({"jobs", "cancel", id});
}

TEST_CASE_FIXTURE(
    Running, "running jobs: a socket, a sleep and a loop are told apart, also after a query that failed") {
    start("main: {workers: 1}");
    SKIP_UNLESS(kernel_shows_system_call_of(master->pid()),
                "this kernel does not show a process's system call");
    auto id = begin_job("socket", fmt::format(R"($socket = stream_socket_client('tcp://127.0.0.1:{}');
        fwrite($socket, "BLPOP never 0\r\n"); fgets($socket);)",
                                              redis.port()));
    CHECK(await_waiting_on(id, "network")["peers"] ==
          Json::array({fmt::format("127.0.0.1:{}", redis.port())}));
    must({"jobs", "cancel", id});
    id = begin_job("sleep",
                   "try { app('db')->select('select nonsense'); } catch (\\Throwable) { sleep(90); }");
    await_waiting_on(id, "sleep");
    must({"jobs", "cancel", id});
    id = begin_job("loop", "app('db')->select('select 1'); while (true);");
    await_waiting_on(id, "cpu");
    must({"jobs", "cancel", id});
}

TEST_CASE_FIXTURE(Running, "running jobs: a cancelled job is recorded as failed, and does not run again") {
    settings["queue.connections.redis.retry_after"] = 2;
    settings["queue.connections.database.retry_after"] = 2;
    SUBCASE("Redis") {}
    SUBCASE("a database") {
        dotenv["QUEUE_CONNECTION"] = "database";
    }
    if (laravel_has("Queue/FailoverQueue")) {
        SUBCASE("a failover connection") {
            dotenv["QUEUE_CONNECTION"] = "either";
            settings["queue.connections.either"] = {{"driver", "failover"},
                                                    {"connections", {"redis", "database"}}};
        }
    }
    start("main: {workers: 2, tries: 9, sleep: 100ms}");
    hold("bystander");
    hold("7", {{"kind", "Tagged"}});
    AWAIT(found({"--tag", "order:7"}) == 1);
    const auto id = id_of({"--tag", "order:7"});
    CHECK_HAS(must({"jobs", "cancel", id}), "it is recorded as failed, and will not run again");
    const Json record = Json::parse(must({"failed", "--tag", "order:7", "--json"}))["jobs"].at(0);
    CHECK_HAS(record["error"].get<std::string>(), "was cancelled by ");
    CHECK(entries("failed", "7").size() == 1);
    CHECK(shown(id)["attempts"][0]["outcome"] == "failed");
    CHECK(drover({"jobs", "cancel", id}).status == 1);

    // One that has put itself back already, and one with a lock.
    dispatch({{"id", "released"}, {"do", "releaseAndHold"}, {"with", "never"}});
    AWAIT(found({"--state", "delayed"}) == 1);
    must({"jobs", "cancel", id_of({"--state", "delayed"})});
    hold("unique", {{"kind", "Unique"}});
    must({"jobs", "cancel", id_of({"--class", "*UniqueTask"})});
    run_job({{"kind", "Unique"}});

    // One that hangs in its own failed(), which must not be called again.
    dispatch({{"id", "failing"},
              {"do", "fail"},
              {"with", "no"},
              {"whenFailed", "\\App\\Journal::write('in-failed', 'failing'); $this->hold('never');"}});
    AWAIT(entries("in-failed").size() == 1);
    CHECK_HAS(must({"jobs", "cancel", id_of({"--search", "failing"})}), "it had already left its queue");
    CHECK(entries("in-failed").size() == 1);

    await_age("bystander", 4);
    open("bystander");
    CHECK(finished("bystander") == false);
    AWAIT(found() == 0);
    CHECK(php("return app('queue')->size();") == 0);
    CHECK(started() == 6);
    CHECK(failed_jobs().size() == 4);
}

TEST_CASE_FIXTURE(Running, "running jobs: a cancel never hits the worker's next job") {
    start("main: {workers: 1, tries: 1}");
    dispatch({{"id", "job"}, {"count", 400}, {"do", "sleep"}, {"with", 0.002}});
    std::set<std::string> cancelled;
    int too_late = 0;
    const auto socket = root + "/run/drover.sock";
    AWAIT([&] {
        const Json running = Json::parse(
            control::ask({socket}, {.command = "jobs-list", .options = {{"state", "running"}}}).text)["jobs"];
        if (running.empty())
            return counted() == 0;
        // Some cancels are to come as the job ends.
        usleep(static_cast<useconds_t>(300 * ((cancelled.size() + static_cast<std::size_t>(too_late)) % 10)));
        const auto reply =
            control::ask({socket}, {.command = "jobs-cancel", .options = {{"ids", running[0]["id"]}}});
        if (reply.status == 0)
            cancelled.insert(running[0]["id"].get<std::string>());
        else
            ++too_late;
        return cancelled.size() >= 8 && too_late >= 8;
    }());
    AWAIT(found() == 0);
    std::set<std::string> recorded;
    for (const Json& record : failed_jobs())
        recorded.insert(record["id"].get<std::string>());
    CHECK(recorded == cancelled);
    CHECK(ended() + std::ssize(cancelled) >= 400);
    CHECK(counted({"--state", "ended"}) == 400);
}

TEST_CASE_FIXTURE(Running,
                  "running jobs: a cancel is finished once the app boots again, and works on a survivor") {
    settings["queue.connections.redis.retry_after"] = 2;
    switch_to(
        "fragile",
        R"(if (file_exists(\App\Journal::path('broken')) && in_array('list', $_SERVER['argv'])) exit(3);)");
    start("main: {workers: 2, tries: 9, sleep: 100ms}");
    hold("job", {{"kind", "Tagged"}});
    AWAIT(found({"--tag", "order:job"}) == 1);
    const auto id = id_of({"--state", "running"});
    SUBCASE("an app that does not boot") {
        open("broken");
        CHECK_HAS(drover({"jobs", "cancel", id}).text, "the master keeps trying");
        await_age("job", 5);
        std::filesystem::remove(shared("broken"));
    }
    SUBCASE("a survivor") {
        master->signal(SIGKILL);
        master->wait();
        start_master();
        CHECK(id_of({"--tag", "order:job"}) == id);
        must({"jobs", "cancel", id});
    }
    SUBCASE("a master that is stopping") {
        const auto stop = begin({"stop"});
        AWAIT(status()["state"] == "stopping");
        CHECK(shown(id)["arguments"].is_string());
        must({"jobs", "cancel", id});
        CHECK(stop->wait() == 0);
    }
    AWAIT(failed_jobs().size() == 1 && php("return app('queue')->size();") == 0);
    CHECK(started() == 1);
}

TEST_CASE_FIXTURE(Running, "running jobs: a cancel tells of a failed() that throws or hangs") {
    start("main: {workers: 1}");
    hold("throws", {{"whenFailed", "throw new \\Exception('no way');"}});
    CHECK_HAS(must({"jobs", "cancel", id_of({})}), "its failed() did not go through: no way");
    hold("hangs", {{"whenFailed", "$this->hold('let go');"}});
    CHECK_HAS(must({"jobs", "cancel", id_of({})}), "its failed() has not finished");
    CHECK(failed_jobs().size() == 2);
    open("let go");
    AWAIT(entries("failed", "hangs").size() == 1);
}

TEST_CASE_FIXTURE(Running, "running jobs: a cancel counts a job whose model is gone once in its batch") {
    start("main: {workers: 1}");
    php(R"(app('db')->statement('create table orders (id integer primary key)');
           app('db')->insert('insert into orders values (7)');
           $job = new OrderTask('gone', 'hold', 'never');
           $job->order = \App\Order::find(7);
           \Illuminate\Support\Facades\Bus::batch([$job])->allowFailures()->dispatch();)");
    AWAIT(started("gone") == 1);
    php("app('db')->delete('delete from orders');");
    CHECK_HAS(must({"jobs", "cancel", id_of({"--tag", "App\\Order:7"})}), "No query results for model");
    CHECK(php("return app('db')->table('job_batches')->value('failed_jobs');") == 1);
    CHECK(failed_jobs().size() == 1);
}

TEST_CASE_FIXTURE(Running, "running jobs: top opens the one that is selected") {
    SKIP_UNLESS(is_installed("tmux"), "needs tmux");
    start("main: {workers: 2}");
    const std::map<int, std::string> jobs{{hold("first"), "first"}, {hold("second"), "second"}};
    tmux({"new", "-d", "-x", "120", "-y", "40", current_binary() + " top; echo left $?; sleep 99"});
    const auto screen = [&] { return tmux({"capture-pane", "-p"}); };
    AWAIT(count_in(screen(), "App\\Jobs\\Task") == 2);
    const int lower_row = pool()["workers"][1]["pid"];
    tmux({"send-keys", "Down", "Down", "Enter"});
    AWAIT(contains(screen(), "id: \"" + jobs.at(lower_row) + "\"") && contains(screen(), "waiting on"));
    open(jobs.at(lower_row));
    AWAIT(contains(screen(), "outcome     done"));
    tmux({"send-keys", "Escape"});
    AWAIT(contains(screen(), "TIME95"));
    tmux({"send-keys", "q"});
    AWAIT(screen().starts_with("left 0"));
}

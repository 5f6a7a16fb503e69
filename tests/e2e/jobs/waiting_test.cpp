// Finding waiting jobs, and deleting, moving and restoring them.

#include <csignal>
#include <filesystem>

#include <sys/stat.h>

#include "os/files.hpp"
#include "os/users.hpp"
#include "support/holds.hpp"
#include "support/jobs.hpp"
#include "support/servers.hpp"

using namespace e2e;

namespace {

constexpr const char* tagged_class = "App\\Jobs\\TaggedTask";

struct Backlog : JobSite {
    std::string first = "default";
    std::string second = "other";

    /// The jobs n-0, n-1 and so on, of which those with odd numbers are of `charge_class`. They are copies of
    /// two payloads, since to dispatch each would take too long.
    void push_alternating(int count) {
        php(fmt::format(R"($queue = app('queue')->connection();
            $payloadOf = fn ($job) => (fn () => $this->createPayload($job, '{1}'))->call($queue);
            $models = [$payloadOf(new Task('######')), $payloadOf(new ChargeTask('######'))];
            $push = function () use ($queue, $models) {{
                for ($i = 0; $i < {0}; $i++) {{
                    $payload = str_replace('6:\"######', strlen("n-$i") . ":\\\"n-$i", $models[$i % 2]);
                    $queue->pushRaw(preg_replace('/"uuid":"\K\w{{8}}/', sprintf('%08d', $i), $payload), '{1}');
                }}
            }};
            method_exists($queue, 'getDatabase') ? $queue->getDatabase()->transaction($push) : $push();)",
                        count, first));
    }

    void serve_paused() {
        start_paused(
            fmt::format("main: {{queues: ['{}', '{}'], balance: priority, workers: 1}}", first, second));
    }

    /// Every action, with what the jobs then do. `count` is even, and from 110 to 1,000.
    void check_actions(int count = 110) {
        serve_paused();
        push_alternating(count);
        dispatch({{"id", "7"}, {"kind", "Tagged"}, {"queue", first}, {"delay", 3600}});
        dispatch({{"id", "70"}, {"kind", "Tagged"}, {"queue", first}, {"delay", 3600}});
        CHECK(counted() == count + 2);

        const Json deleted = jobs_json({"delete", "--all", "--class", charge_class, "--yes"});
        CHECK(deleted["count"] == count / 2);
        CHECK(jobs_json({"move", "--all", "--tag", "order:70", "--to", second, "--yes"})["count"] == 1);
        CHECK(jobs_json({"move", "--all", "--tag", "order:70", "--to", second, "--yes"})["count"] == 0);
        CHECK(only({"--queue", second})["state"] == "delayed");
        CHECK(jobs_json({"move", "--all", "--search", "n-10", "--to", second, "--yes"})["count"] == 6);
        CHECK(jobs_json({"run-now", id_of({"--tag", "order:7"}), "--yes"})["count"] == 1);
        CHECK(counted() == count / 2 + 2);

        Words expected;
        const Words moved{"n-10", "n-100", "n-102", "n-104", "n-106", "n-108"};
        for (int i = 0; i < count; i += 2) {
            if (const auto id = fmt::format("n-{}", i); std::ranges::count(moved, id) == 0)
                expected.push_back(id);
        }
        expected.emplace_back("7");
        expected.insert(expected.end(), moved.begin(), moved.end());
        must({"resume"});
        AWAIT(ended() == count / 2 + 1);
        CHECK(order_of_starts() == expected);

        CHECK(jobs_json({"restore", deleted["file"]})["count"] == count / 2);
        for (int i = 1; i < count; i += 2)
            expected.push_back(fmt::format("n-{}", i));
        AWAIT(ended() == count + 1);
        CHECK(jobs_json({"restore", deleted["file"]})["count"] == 0);
        CHECK(order_of_starts() == expected);
        AWAIT(found() == 1);
    }

    /// Each job is deleted or runs, and never both.
    void check_delete_under_load(int count) {
        // The delete boots first, so that it is sure to meet the workers.
        switch_to("waits", R"(if (in_array('list', $_SERVER['argv'])) {
            touch(\App\Journal::path('booted'));
            while (!file_exists(\App\Journal::path('go on'))) usleep(2000);
        })");
        start_paused("main: {workers: 3}");
        push_alternating(count);
        const auto command = begin({"jobs", "delete", "--all", "--class", charge_class, "--yes", "--json"});
        AWAIT(std::filesystem::exists(shared("booted")));
        stream({{"id", "late"}, {"count", 50}, {"every", 0.02}});
        must({"resume"});
        AWAIT(started() > 0);
        open("go on");
        REQUIRE(command->wait() == 0);
        const Json deleted = Json::parse(command->text().substr(command->text().find('{')));
        CHECK(deleted["count"] > 0);
        CHECK(found({"--class", charge_class, "--state", "ready"}) == 0);
        AWAIT(ended("late") == 50 && found() == 0);
        CHECK(started("n") + deleted["count"].get<long>() == count);
        must({"jobs", "restore", deleted["file"]});
        require_each_to_run_once(count);
    }

    void require_each_to_run_once(int count) {
        AWAIT(ended("n") >= count && found() == 0);
        std::set<std::string> ids;
        for (const Json& start : starts("n"))
            ids.insert(start["id"].get<std::string>());
        CHECK(std::ssize(ids) == count);
        CHECK(started("n") == count);
    }

    [[nodiscard]] std::string saved_file() const {
        std::error_code missing;
        for (const auto& entry : std::filesystem::directory_iterator(root + "/run/state/deleted", missing))
            return entry.path();
        return "";
    }

    /// Has each removal wait, inside the app's process, until the gate is open. So the jobs in hand are then
    /// saved, and not yet removed.
    void slow_down_removals() {
        dotenv["QUEUE_CONNECTION"] = "database";
        switch_to("slow", R"(app('db')->beforeExecuting(function ($sql) {
            static $deletes = 0;
            if (str_contains($sql, 'where "id" in') && str_starts_with($sql, 'delete') && ++$deletes == 2) {
                file_put_contents(\App\Journal::path('deleting'), getmypid());
                while (!file_exists(\App\Journal::path('go on'))) usleep(10000);
            }
        });)");
    }

    Json batch_row() { return php("return app('db')->table('job_batches')->first();"); }
};

} // namespace

TEST_CASE_FIXTURE(Backlog, "waiting jobs: lists, counts and filters") {
    std::string connection = "redis";
    SUBCASE("Redis") {}
    SUBCASE("a database") {
        connection = "database";
    }
    dotenv["QUEUE_CONNECTION"] = connection;
    start_paused("main: {workers: 1}, same: {queues: default, workers: 1, connection: " + connection + "}");
    dispatch({{"id", "7"}, {"kind", "Tagged"}});
    dispatch({{"id", "70"}, {"kind", "Tagged"}, {"delay", 3600}});
    dispatch({{"id", "Renée\x1b[2J"}, {"queue", "unserved"}});
    dispatch({{"id", "secret"}, {"kind", "Encrypted"}});
    dispatch(charges("many", 5));

    CHECK(found() == 9);
    CHECK(found({"--state", "ready"}) == 8);
    const Json delayed = only({"--state", "DELAYED"});
    CHECK(delayed["class"] == tagged_class);
    CHECK(delayed["tags"] == Json::array({"billing", "order:70"}));
    CHECK(delayed["due_at"].is_string());
    CHECK(only({"--tag", "order:7"})["state"] == "ready");
    CHECK(found({"--tag", "order:*", "--state", "ready"}) == 1);
    CHECK(found({"--class", "*Task", "--queue", "uns*"}) == 1);
    CHECK(found({"--search", "displayName"}) == 0);
    CHECK(found({"--search", "secret"}) == 0);
    CHECK(found({"--search", std::to_string(time(nullptr) / 100)}) == 0); // as in their `createdAt`
    CHECK(found({"--until", "1h"}) == 0);

    const auto renee = id_of({"--search", "RENÉE"});
    CHECK_HAS(must({"jobs", "show", renee}), "id: \"Renée\\u001b[2J\"");
    CHECK(shown(id_of({"--class", "*EncryptedTask"}))["encrypted"] == true);
    CHECK(drover({"jobs", "show", "nothing"}).status == 1);

    const Json by_class = jobs_json({"count"});
    CHECK(by_class["total"] == 9);
    CHECK(by_class["groups"][0] == Json{{"name", charge_class}, {"count", 5}, {"ready", 5}, {"delayed", 0}});
    CHECK(jobs_json({"count", "--by", "tag", "--class", tagged_class})["groups"][0] ==
          Json{{"name", "billing"}, {"count", 2}, {"ready", 1}, {"delayed", 1}});
    CHECK_HAS(must({"jobs", "count", "--by", "queue"}), "1     1      0        unserved");

    std::set<std::string> ids;
    for (Json page = jobs_json({"-n", "4"});; page = jobs_json({"-n", "4", "--before", page["next"]})) {
        for (const Json& job : page["jobs"])
            CHECK(ids.insert(job["id"].get<std::string>()).second);
        if (page["next"].is_null())
            break;
    }
    CHECK(ids.size() == 9);
    CHECK(api("jobs-list?tag=order:7")["jobs"].size() == 1);
    CHECK(started() == 0);
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: each action on Redis and on SQLite") {
    SUBCASE("the last of the Redis clients") {
        dotenv["REDIS_CLIENT"] = redis_clients().back();
    }
    SUBCASE("SQLite") {
        dotenv["QUEUE_CONNECTION"] = "database";
    }
    check_actions(dotenv.contains("REDIS_CLIENT") ? 110 : 160);
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: each action on a list that is read in several parts") {
    check_actions(450);
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: each action on Redis Cluster") {
    first = "{default}";
    second = "{other}";
    const Cluster cluster(*this);
    check_actions();
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: each action on Redis with TLS") {
    const TlsRedis server(*this);
    check_actions();
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: each action behind Sentinel") {
    SKIP_UNLESS(std::ranges::count(redis_clients(), "predis") > 0, "needs Predis");
    const Sentinel sentinel(*this);
    check_actions();
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: each action on MariaDB, also under load") {
    SKIP_UNLESS(is_installed("/usr/sbin/mariadbd") && php_has("pdo_mysql"), "needs MariaDB and pdo_mysql");
    const MariaDb server(*this);
    SUBCASE("at rest") {
        check_actions();
    }
    SUBCASE("under load") {
        check_delete_under_load(500);
    }
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: each action on PostgreSQL, also under load") {
    SKIP_UNLESS(!Postgres::programs().empty() && php_has("pdo_pgsql"), "needs PostgreSQL and pdo_pgsql");
    const Postgres server(*this);
    SUBCASE("at rest") {
        check_actions();
    }
    SUBCASE("under load") {
        check_delete_under_load(500);
    }
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: while workers pop and the app pushes, a job is deleted or runs") {
    check_delete_under_load(1500);
    CHECK(redis.command({"keys", "*queues*"}).find("queues") == std::string::npos);
}

TEST_CASE_FIXTURE(Backlog,
                  "waiting jobs: held ones are listed first, and can be deleted when Redis is full") {
    start("main: {workers: 1}");
    must({"pause", "--class", charge_class});
    push_alternating(20);
    AWAIT(held_jobs(app()) == 10 && ended() == 10);
    must({"pause"});
    dispatch({{"id", "plain"}, {"count", 3}});
    CHECK(listed()[0]["held"] == true);
    CHECK(counted({"--state", "ready"}) == 13);
    redis.command({"config", "set", "maxmemory", "1"});
    CHECK(jobs_json({"delete", "--all", "--yes"})["count"] == 13);
    CHECK(drover({"jobs", "restore", saved_file()}).status == 1);
    redis.command({"config", "set", "maxmemory", "0"});
    CHECK(jobs_json({"restore", saved_file()})["count"] == 13);
    CHECK(counted() == 13);
}

TEST_CASE_FIXTURE(Backlog,
                  "waiting jobs: a row that is moved while its queue has held jobs does not run there") {
    dotenv["QUEUE_CONNECTION"] = "database";
    start("main: {workers: 1, sleep: 50ms}");
    must({"pause", "--class", charge_class});
    dispatch({{"id", "moved"}, {"delay", 3600}});
    dispatch(charges("held", 20));
    run_job();
    must({"jobs", "move", "--all", "--state", "delayed", "--to", "parked", "--yes"});
    php("app('db')->table('jobs')->where('queue', 'parked')->update(['available_at' => time()]);");
    run_job();
    CHECK(started("moved") == 0);
    CHECK(only({"--queue", "parked"})["state"] == "ready");
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: odd payloads are deleted and come back byte for byte") {
    start_paused("main: {workers: 1}");
    php(R"(foreach (['same', "\xff\0binary", 'same', 'keep', str_repeat('large', 200000), 'same', '[]'] as $body)
               app('redis')->rpush('queues:default', $body);
           app('redis')->set('queues:not-a-queue', 1);)");
    const auto bodies = [&] {
        return php("return array_map(fn ($b) => strlen($b) . ' ' . md5($b), "
                   "app('redis')->lrange('queues:default', 0, -1));");
    };
    const Json before = bodies();
    CHECK(jobs_json({"delete", "--all", "--search", "same", "--yes"})["count"] == 3);
    CHECK(bodies() == Json{before[1], before[3], before[4], before[6]});
    const Json rest = jobs_json({"delete", "--all", "--yes"});
    CHECK(rest["count"] == 4);

    // As an editor on Windows would save it.
    std::string edited = "\xef\xbb\xbf";
    for (const auto& line : split(os::read_if_there(rest["file"], 4 << 20), '\n'))
        edited += line + "\r\n\r\n";
    put(root + "/edited.jsonl", edited);
    chmod((root + "/edited.jsonl").c_str(), 0600);
    CHECK(jobs_json({"restore", "edited.jsonl"})["count"] == 4);
    CHECK(bodies() == Json{before[1], before[3], before[4], before[6]});
}

TEST_CASE_FIXTURE(Backlog,
                  "waiting jobs: a delete frees locks, mends batches, tells of chains and names who did it") {
    start_paused("main: {workers: 1}");
    dispatch({{"id", "unique"}, {"kind", "Unique"}});
    php(R"(\Illuminate\Support\Facades\Bus::chain([new ChargeTask('head'), new Task('tail-1'), new Task('tail-2')])->dispatch();
           \Illuminate\Support\Facades\Bus::batch([new Task('kept'), new ChargeTask('b1'), [new ChargeTask('b2'), new Task('b3')]])
               ->then(new Note('then', 'batch'))->dispatch();)");
    const auto trial = must({"jobs", "delete", "--all", "--class", charge_class, "--dry-run"});
    CHECK_HAS(trial,
              "would delete 3 jobs from default\nthis breaks 2 chains: 3 jobs that would have followed");
    CHECK(counted() == 5);
    CHECK(saved_file().empty());

    const Json deleted = jobs_json({"delete", "--all", "--class", charge_class, "--yes"});
    CHECK(batch_row()["total_jobs"] == 1);
    CHECK(batch_row()["pending_jobs"] == 1);
    struct stat info {};
    stat(deleted["file"].get<std::string>().c_str(), &info);
    CHECK((info.st_mode & 0777) == 0600);
    const auto user = os::account_of(geteuid(), getegid()).name;
    const std::string newest = api("timeline")["events"][0]["message"];
    CHECK_HAS(newest, user);
    CHECK_HAS(newest, " deleted 3 jobs, saved in ");
    must({"jobs", "restore", deleted["file"]});
    CHECK(batch_row()["pending_jobs"] == 4);

    const Json unique = jobs_json({"delete", id_of({"--class", "*UniqueTask"}), "--yes"});
    CHECK(unique["unique"] == 1);
    dispatch({{"id", "twin"}, {"kind", "Unique"}});
    const auto twin = id_of({"--class", "*UniqueTask"});
    CHECK_HAS(drover({"jobs", "restore", unique["file"]}).text, "another job has its unique lock");
    must({"jobs", "delete", twin, "--yes"});
    must({"jobs", "restore", unique["file"]});
    dispatch({{"id", "refused"}, {"kind", "Unique"}});

    // The batch's last job to run is not its last to leave.
    must({"jobs", "move", "--all", "--class", charge_class, "--to", "parked", "--yes"});
    must({"resume"});
    finished("kept");
    finished("unique");
    AWAIT(found({"--queue", "default"}) == 0);
    CHECK(jobs_json({"delete", "--all", "--queue", "parked", "--yes"})["finished_batches"] == 1);
    CHECK_FALSE(batch_row()["finished_at"].is_null());
    CHECK(entries("then").size() == 1);
    run_job({{"kind", "Unique"}});
    CHECK(started() == 3);
}

TEST_CASE_FIXTURE(Backlog,
                  "waiting jobs: a delete of a whole batch calls nothing, and a lost class keeps no lock") {
    start_paused("main: {workers: 1}");
    php(R"(\Illuminate\Support\Facades\Bus::batch([new Task('a'), new Task('b')])
               ->then(new Note('called', 'then'))->finally(new Note('called', 'finally'))->dispatch();)");
    const Json deleted = jobs_json({"delete", "--all", "--yes"});
    CHECK_FALSE(batch_row()["finished_at"].is_null());
    CHECK(entries("called").empty());
    must({"jobs", "restore", deleted["file"]});

    dispatch({{"id", "old"}, {"kind", "Unique"}});
    const bool notes_lock = contains(
        redis.command(
            {"eval", "return redis.call('lindex', redis.call('keys', '*queues:default')[1], -1)", "0"}),
        "laravel_unique_job_key");
    std::filesystem::remove(root + "/current/app/Jobs/UniqueTask.php");
    const Json without_class = jobs_json({"delete", "--all", "--class", "*UniqueTask", "--yes"});
    CHECK(without_class[notes_lock ? "unique" : "unknown_class"] == 1);
    must({"resume"});
    AWAIT(entries("called").size() == 2);
    dispatch({{"id", "new"}, {"kind", "Unique"}, {"queue", "parked"}});
    CHECK(found({"--queue", "parked"}) == (notes_lock ? 1 : 0));
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: an interrupt or a kill half-way loses nothing") {
    slow_down_removals();
    start_paused("main: {workers: 1}");
    push_alternating(450);
    const auto command = begin({"jobs", "delete", "--all", "--class", charge_class, "--yes"});
    AWAIT(!os::read_if_there(shared("deleting")).empty());
    const int deleter = std::stoi(os::read_if_there(shared("deleting")));
    AWAIT(contains(command->text(), "75 deleted so far; 150 of 450 looked at"));
    SUBCASE("an interrupt") {
        command->signal(SIGINT);
        // The command passes an interrupt on before it next asks for the progress.
        const auto reports = count_in(command->text(), "so far");
        AWAIT(count_in(command->text(), "so far") > reports + 1);
        open("go on");
        CHECK(command->wait() == 1);
        CHECK_HAS(command->text(), "deleted 150 jobs");
        CHECK_HAS(command->text(), "stopped before the end");
    }
    SUBCASE("a kill of the app's process") {
        kill(deleter, SIGKILL);
        CHECK(command->wait() == 1);
        CHECK_HAS(command->text(), "deleted at least 75 jobs, saved in " + saved_file());
    }
    SUBCASE("a kill of the master") {
        master->signal(SIGKILL);
        master->wait();
        open("go on");
        AWAIT(!is_alive(deleter));
        start_master();
    }
    open("go on");
    CHECK(counted() < 450);
    must({"jobs", "restore", saved_file()});
    CHECK(counted() == 450);
    must({"resume"});
    require_each_to_run_once(450);
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: a command that could do more than was meant is refused") {
    start_paused("main: {workers: 1}");
    dispatch({{"id", "job"}});
    const auto id = id_of({});
    for (const Words& words : std::vector<Words>{{"delete", "--yes"},
                                                 {"delete", "--all"},
                                                 {"delete", "--class", "X", "--yes"},
                                                 {"delete", id, "--all", "--yes"},
                                                 {"delete", "--all", "--class", "", "--yes"},
                                                 {"delete", "--all", "-n", "1", "--yes"},
                                                 {"delete", "--all", "--state", "running", "--yes"},
                                                 {"delete", "--all", "--error", "x", "--yes"},
                                                 {"run-now", "--all", "--state", "Ready", "--yes"},
                                                 {"move", id, "--yes"},
                                                 {"move", id, "--to", "a,b", "--yes"},
                                                 {"--state", "failed"},
                                                 {"count", "--by", "host"},
                                                 {"purge"}}) {
        Words line{"jobs"};
        line.insert(line.end(), words.begin(), words.end());
        CHECK_MESSAGE(drover(line).status == 2, join(line, " "));
    }
    for (const char* body :
         {R"({"all": true, "clas": "X"})", R"({"all": true, "tag": ""})", R"({"all": true, "tag": null})",
          R"({"all": true, "tag": false})", R"({"ids": " , "})", R"({"all": true, "dry_run": "yes"})",
          R"({"all": true, "dry_run": ""})"})
        CHECK(fetch("/api/jobs-delete", {"-H", bearer(), "-d", body}).status >= 400);
    CHECK(fetch("/api/jobs-restore", {"-H", bearer(), "-d", R"({"file": "/etc/hostname"})"}).status == 400);
    CHECK_HAS(drover({"jobs", "delete", "unknown", "--yes"}).text, "unknown: there is no such waiting job");
    CHECK_HAS(drover({"jobs", "run-now", id, "--yes"}).text, "no such delayed job");
    CHECK_HAS(drover({"jobs", "restore", "drover.yaml"}).text, "was not written by `drover jobs delete`");
    CHECK(saved_file().empty());

    put(root + "/run/state/deleted-in-the-way", "");
    std::filesystem::remove_all(root + "/run/state/deleted");
    std::filesystem::rename(root + "/run/state/deleted-in-the-way", root + "/run/state/deleted");
    CHECK_HAS(drover({"jobs", "delete", id, "--yes"}).text, "nothing was deleted");
    CHECK(counted() == 1);
}

TEST_CASE_FIXTURE(Backlog, "waiting jobs: on a terminal a delete says what it would do, and asks") {
    SKIP_UNLESS(is_installed("tmux"), "needs tmux");
    start_paused("main: {workers: 1}");
    dispatch({{"id", "job"}, {"count", 2}});
    const auto command = current_binary() + " jobs delete --all; echo left $?; ";
    tmux({"new", "-d", "-x", "120", "-y", "30", command + command + "sleep 99"});
    const auto screen = [&] { return tmux({"capture-pane", "-p"}); };
    AWAIT(contains(screen(), "would delete 2 jobs from default\nGo ahead?"));
    tmux({"send-keys", "Enter"});
    AWAIT(contains(screen(), "left 1") && count_in(screen(), "Go ahead?") == 2);
    CHECK(counted() == 2);
    tmux({"send-keys", "y", "Enter"});
    AWAIT(contains(screen(), "left 0"));
    CHECK(counted() == 0);
}

TEST_CASE_FIXTURE(Backlog,
                  "waiting jobs: an app's user gets its own file, and cannot have another's opened") {
    NEEDS_ROOT();
    const Account user = os::find_account("nobody").value_or(Account{});
    app_keys = "user: nobody";
    start_paused("main: {workers: 1}");
    dispatch({{"id", "job"}, {"count", 2}});
    const std::string roots = jobs_json({"delete", listed()[0]["id"], "--yes"})["file"];
    const Json own = Json::parse(drover({"jobs", "delete", "--all", "--yes", "--json"}, &user).text);
    struct stat info {};
    stat(own["file"].get<std::string>().c_str(), &info);
    CHECK(info.st_uid == user.uid);
    CHECK_HAS(api("timeline")["events"][0]["message"].get<std::string>(), "nobody");
    CHECK_HAS(drover({"jobs", "restore", roots}, &user).text, "is not yours");
    CHECK(drover({"jobs", "restore", own["file"]}, &user).status == 0);

    REQUIRE(chown(roots.c_str(), 12345, 12345) == 0);
    CHECK_HAS(drover({"jobs", "restore", roots}).text, "could have put any code in it");
    CHECK(counted() == 1);
}

TEST_CASE_FIXTURE(Backlog,
                  "waiting jobs: on SQS a clear message, though a running job can be shown and cancelled") {
    SKIP_UNLESS(!variable("DROVER_TEST_MOTO").empty(), "needs Moto and the AWS SDK");
    const Sqs sqs(*this, {"default"});
    start("main: {workers: 1, tries: 5, sleep: 100ms, poll: 200ms}");
    const auto refused = drover({"jobs", "delete", "--all", "--yes"});
    CHECK(refused.status == 1);
    CHECK_HAS(refused.text, "uses the sqs driver, whose waiting jobs cannot be listed");
    CHECK(drover({"jobs"}).status == 1);
    hold("long");
    const auto id = id_of({"--state", "running"});
    CHECK_HAS(shown(id)["arguments"].get<std::string>(), "id: \"long\"");
    must({"jobs", "cancel", id});
    CHECK(failed_jobs().size() == 1);
    run_job();
    AWAIT(php("return app('queue')->size();") == 0);
    CHECK(started("long") == 1);
}

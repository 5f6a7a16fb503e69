// The bridge and the jobs share one process. Neither may spoil it for a job.

#include <csignal>

#include "base/text.hpp"
#include "os/files.hpp"
#include "support/servers.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(Site, "process: a body that is not Laravel's JSON runs, as under the stock worker") {
    dotenv["QUEUE_CONNECTION"] = "files";
    start("main: {workers: 1, sleep: 100ms}");
    const Words bodies{"plain text", "17", "true"};
    for (const auto& body : bodies)
        put(shared("queued-default-" + std::to_string(body.size())), body);
    AWAIT(ended() == 3 && pool()["jobs"]["done"] == 3);
}

TEST_CASE_FIXTURE(Site, "process: fields of an odd type in a payload cost the job nothing") {
    start("main: {workers: 1}");
    php("\\Illuminate\\Queue\\Queue::createPayloadUsing(fn () => ['createdAt' => [], 'tags' => 7, "
        "'drover:attempt' => 0, 'drover:crashes' => 'x', 'drover:left_at' => 'x', 'backoff' => ['a' => "
        "[]]]);");
    run_job();
    CHECK(failed_jobs().empty());
}

TEST_CASE_FIXTURE(Site, "process: listeners see the real queue, options and reason for a stop") {
    switch_to("one", "app('events')->listen('Illuminate\\Queue\\Events\\*', fn ($name, $event) => "
                     "\\App\\Journal::write(class_basename($name), 'event', ['seen' => array_intersect_key("
                     "get_object_vars($event[0]), array_flip(['queue', 'workerOptions', 'reason']))]));");
    start("main: {queues: [a, b], workers: 1, sleep: 2s, memory: 200M, max_jobs: 1}");
    const int worker = run_job({{"queue", "b"}})["pid"];
    AWAIT(!is_alive(worker));
    for (const Json& entry : entries("", "event")) {
        const Json& seen = entry["seen"];
        if (entry["pid"] != worker || !seen.is_object())
            continue;
        INFO(entry.dump());
        if (seen.contains("queue") && entry["event"] != "WorkerStarting")
            CHECK((seen["queue"] == "a" || seen["queue"] == "b"));
        if (seen.contains("workerOptions")) {
            CHECK(seen["workerOptions"]["sleep"] == 2);
            CHECK(seen["workerOptions"]["memory"] == 200);
            CHECK(seen["workerOptions"]["maxJobs"] == 1);
        }
        if (seen.contains("reason"))
            CHECK(seen["reason"] == "max_jobs");
    }
    CHECK(entries("WorkerStopping", "event").size() == 1);
}

TEST_CASE_FIXTURE(Site, "process: a job can run a worker of its own on another queue") {
    start("main: {workers: 1}");
    dispatch({{"id", "inner"}, {"queue", "private"}});
    run_php("app(\\Illuminate\\Contracts\\Console\\Kernel::class)->call('queue:work', "
            "['--queue' => 'private', '--stop-when-empty' => true, '--sleep' => 0]);");
    CHECK(ended("inner") == 1);
    run_job();
}

TEST_CASE_FIXTURE(Site,
                  "process: a transaction that a job leaves open costs neither its record nor the next job") {
    SUBCASE("with the queue on Redis") {}
    SUBCASE("with the queue in that database") {
        dotenv.insert({{"QUEUE_CONNECTION", "database"}, {"RETRY_AFTER", "3"}});
    }
    start("main: {workers: 1}");
    php("app('db')->statement('create table notes (text)');");
    const std::string begin =
        "app('db')->beginTransaction(); app('db')->table('notes')->insert(['text' => 'lost']);";
    for (const char* end : {"throw new \\Exception('no');", "$this->fail('no');", ""})
        dispatch({{"id", "bad"}, {"do", "php"}, {"with", begin + end}});
    run_php("app('db')->table('notes')->insert(['text' => 'kept']);");
    // In the queue's own database, the stock worker never gets the last one deleted either.
    AWAIT(failed_jobs().size() == (dotenv.contains("QUEUE_CONNECTION") ? 3U : 2U));
    CHECK(php("return app('db')->table('notes')->pluck('text');") == Json{"kept"});
    AWAIT(php("return app('queue')->size();") == 0);
    CHECK(started("bad") == 3);
    CHECK_HAS(problems(), "left a database transaction open");
}

TEST_CASE_FIXTURE(Site, "process: a job that closes its output costs no other job, nor its own record") {
    start("main: {workers: 1}");
    dispatch({{"id", "closes"}, {"do", "php"}, {"with", "fclose(STDOUT);"}});
    dispatch({{"id", "good"}, {"count", 3}});
    dispatch({{"id", "throws"},
              {"do", "php"},
              {"with", "fclose(STDOUT); fclose(STDERR); throw new \\Exception('no');"}});
    dispatch({{"id", "good"}, {"count", 2}});
    AWAIT(ended("good") == 5 && failed_jobs().size() == 1);
    CHECK(ended("closes") == 1);
}

TEST_CASE_FIXTURE(Site, "process: a job's directory, umask and time limit end with it") {
    start("main: {workers: 1}");
    const char* look = "return [getcwd(), umask(), ini_get('max_execution_time'), ob_get_level()];";
    const Json before = run_php(look);
    run_php("chdir('/'); umask(0777); set_time_limit(5); ob_start();");
    CHECK(run_php(look) == before);
}

TEST_CASE_FIXTURE(Site, "process: a Predis connection that the server has closed is opened anew") {
    SKIP_UNLESS(redis_clients().back() == "predis", "needs Predis");
    dotenv["REDIS_CLIENT"] = "predis";
    settings["database.redis.own"] = {{"host", "127.0.0.1"}, {"port", redis.port()}};
    start("main: {workers: 1}");
    const char* ask = "return app('redis')->connection('own')->client()->executeRaw(['CLIENT', 'ID']);";
    const Json first = run_php(ask);
    redis.command({"CLIENT", "KILL", "ID", first.dump()});
    await_age("job1", 0.5);
    CHECK(run_php(ask) > first);
}

TEST_CASE_FIXTURE(Site, "process: an SMTP connection that the server has closed is opened anew") {
    SKIP_UNLESS(laravel_has("Mail/SentMessage"), "this Laravel connects anew for each mail");
    // It hangs up after each mail, as one with a short idle timeout would a little later.
    Server smtp;
    smtp.start(
        {{"php", "-r",
          "$server = stream_socket_server('tcp://127.0.0.1:' . $argv[1]); echo 'started';"
          "while ($peer = stream_socket_accept($server, -1)) { fwrite($peer, \"220 hi\\r\\n\");"
          "  while (($line = fgets($peer)) && $line !== \"DATA\\r\\n\") fwrite($peer, \"250 ok\\r\\n\");"
          "  fwrite($peer, \"354 go\\r\\n\"); while (($line = fgets($peer)) && $line !== \".\\r\\n\");"
          "  fwrite($peer, \"250 ok\\r\\n\"); fclose($peer); }",
          smtp.port()}},
        "started");
    settings["mail"] = {
        {"default", "smtp"},
        {"from", {{"address", "shop@example.test"}, {"name", "Shop"}}},
        {"mailers", {{"smtp", {{"transport", "smtp"}, {"host", "127.0.0.1"}, {"port", smtp.port()}}}}}};
    start("main: {workers: 1}");
    const char* send = "app('mailer')->raw('Hello', fn ($mail) => $mail->to('buyer@example.test'));";
    run_php(send);
    await_age("job1", 0.5);
    run_php(send);
    CHECK(failed_jobs().empty());
}

TEST_CASE_FIXTURE(
    Site, "process: what finished jobs leave idle goes after their worker, unless it is under nohup") {
    start("main: {workers: 1, leftover_timeout: 1s}");
    run_job({{"do", "shell"},
             {"with", "exec >/dev/null 2>&1; sleep 7200 & setsid sleep 7201 & nohup sleep 7202 &"}});
    must({"restart"});
    // Work that is going on is left to finish.
    run_job(
        {{"do", "shell"},
         {"with",
          "{php} -r '$end = time() + 5; while (time() < $end); touch(\"{shared}/done\");' >/dev/null &"}});
    must({"restart"});
    AWAIT(processes("sleep 7200").empty() && processes("sleep 7201").empty());
    AWAIT(access(shared("done").c_str(), F_OK) == 0);
    CHECK(processes("sleep 7202").size() == 1);
}

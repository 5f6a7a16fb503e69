// Finding a failed job, reading it, and retries that cannot work.

#include <csignal>

#include "support/servers.hpp"
#include "support/web.hpp"

using namespace e2e;

namespace {

struct FailedStore : WebSite {
    Json listed(Words filters) {
        filters.insert(filters.begin(), {"failed", "--json"});
        return Json::parse(must(filters))["jobs"];
    }

    std::size_t found(const Words& filters) { return listed(filters).size(); }

    Json shown(const Words& filters) {
        const Json jobs = listed(filters);
        REQUIRE(jobs.size() == 1);
        return Json::parse(must({"failed", "show", jobs[0]["id"], "--json"}));
    }

    std::string arguments(const Words& filters) { return shown(filters)["arguments"]; }

    /// Stores what `$job` makes, as if it had failed in the queue `name`.
    void log_failure(const std::string& name, const std::string& job,
                     const std::string& connection = "redis") {
        php(fmt::format(R"($queue = app('queue')->connection('redis');
                           $job = {};
                           $payload = (fn () => $this->createPayload($job, 'default'))->call($queue);
                           app('queue.failer')->log('{}', '{}', $payload, new \Exception('no'));)",
                        job, connection, name));
    }
};

} // namespace

TEST_CASE_FIXTURE(FailedStore, "failed jobs: each filter picks exactly, and they combine") {
    SUBCASE("a table, in an app that is not on UTC") {
        settings["app.timezone"] = "Asia/Tokyo";
    }
    if (laravel_has("Queue/Failed/FileFailedJobProvider")) {
        SUBCASE("a file") {
            settings["queue.failed"] = {{"driver", "file"}, {"path", shared("failed.json")}};
        }
    }
    start("main: {queues: [default, mail-eu], workers: 1}");
    dispatch({{"id", "7"}, {"kind", "Tagged"}, {"do", "throw"}, {"with", "declined"}});
    dispatch({{"id", "70"}, {"kind", "Tagged"}, {"do", "throw"}, {"with", "expired"}, {"queue", "mail-eu"}});
    dispatch({{"id", "Renée"}, {"do", "throwUntil"}, {"with", "never"}});
    AWAIT(failed_jobs().size() == 3);

    CHECK(shown({"--tag", "order:7"})["tags"] == Json::array({"billing", "order:7"}));
    CHECK(found({"--tag", "order:7*"}) == 2);
    CHECK(found({"--tag", "order"}) == 0);
    CHECK(found({"--class", "\\"}) == 0);
    CHECK(found({"--class", "App\\Jobs\\Task"}) == 1);
    CHECK(found({"--class", "*Task", "--queue", "mail-*"}) == 1);
    CHECK(found({"--error", "DECLINED"}) == 1);
    CHECK(found({"--error", "Deeds"}) == 0); // only its file and its trace have that
    CHECK(found({"--since", "1h"}) == 3);
    CHECK(found({"--until", "1h"}) == 0);
    CHECK(found({"--since", "2001-01-01", "--until", "2999-01-01T10:00Z", "--tag", "billing"}) == 2);
    CHECK(drover({"failed", "--since", "soon"}).status == 2);
    for (const char* key : {"displayName", "maxTries", "whenFailed"})
        CHECK(found({"--search", key}) == 0);
    const Json page = Json::parse(must({"failed", "--json", "--tag", "billing", "-n", "1"}));
    CHECK(page["total"] == 2);
    CHECK(found({"--tag", "billing", "--before", page["next"]}) == 1);

    // A retry escapes the letter in the payload.
    CHECK(must({"failed", "retry", "--all", "--search", "RENÉE"}) == "retried 1 failed job\n");
    AWAIT(started("Renée") == 2 && failed_jobs().size() == 3);
    CHECK(found({"--search", "Renée"}) == 1);
    CHECK(must({"failed", "forget", "--all", "--tag", "order:7"}) == "removed 1 failed job\n");
    CHECK(found({"--tag", "order:70"}) == 1);
}

TEST_CASE_FIXTURE(FailedStore, "failed jobs: on MariaDB, a queue's name is matched letter by letter") {
    SKIP_UNLESS(is_installed("/usr/sbin/mariadbd") && php_has("pdo_mysql"), "needs MariaDB and pdo_mysql");
    const MariaDb server(*this);
    dotenv["QUEUE_CONNECTION"] = "redis";
    settings["queue.failed.database"] = "server";
    std::string table_charset = "utf8mb4";
    SUBCASE("in a table of UTF-8") {}
    SUBCASE("in a table of Latin-1") {
        table_charset = "latin1";
    }
    SUBCASE("in a table of Latin-1, on a connection of Latin-1") {
        table_charset = "latin1";
        settings["database.connections.server"]["charset"] = "latin1";
    }
    const auto create_table = fmt::format(
        R"((new PDO('mysql:host=127.0.0.1;port={};dbname=shop', 'root'))->exec('create table failed_jobs (id serial,
            uuid text, connection text, queue text, payload text, exception text, failed_at timestamp) charset {}');)",
        server.port(), table_charset);
    REQUIRE(run({"php", "-r", create_table}, root).status == 0);
    start("main: {workers: 1}");
    for (const char* queue : {"café", "cafe", "Café"})
        log_failure(queue, "new Invoice('Zoë')");

    CHECK(must({"failed", "forget", "--all", "--queue", "café"}) == "removed 1 failed job\n");
    CHECK(found({"--queue", "cafe"}) == 1);
    CHECK(found({"--search", "ZOË"}) == 2);
}

TEST_CASE_FIXTURE(FailedStore,
                  "failed jobs: a mailable, a killed job and one that timed out have their tags") {
    SUBCASE("on Redis") {}
    SUBCASE("on a database") {
        dotenv["QUEUE_CONNECTION"] = "database";
    }
    start("main: {workers: 2, tries: 1}");
    dispatch({{"id", "slow"}, {"kind", "Tagged"}, {"do", "sleep"}, {"with", 30}, {"timeout", 1}});
    kill(hold("killed", {{"kind", "Tagged"}}), SIGKILL);
    php(R"(app()->bind(\Illuminate\Contracts\Mail\Factory::class, fn () => null);
           app('queue')->push(new \Illuminate\Mail\SendQueuedMailable(new Invoice('Zoë')));)");
    AWAIT(failed_jobs().size() == 3);
    for (const char* tag : {"order:slow", "order:killed", "customer:Zoë"})
        AWAIT(found({"--tag", tag}) == 1);
    CHECK(api("recent?search=died+order:killed")["jobs"].size() == 1);
    AWAIT(api("recent?search=order:slow")["jobs"].size() == 1);
}

TEST_CASE_FIXTURE(FailedStore, "failed jobs: arguments are readable, and a long message leaves the trace") {
    start("main: {workers: 1}");
    log_failure("mail", R"(new \Illuminate\Mail\SendQueuedMailable(new Invoice('Zoë')))");
    const auto of_mail = arguments({"--queue", "mail"});
    CHECK_HAS(of_mail, "mailable: App\\Jobs\\Invoice {");
    CHECK_HAS(of_mail, "customer: \"Zoë\"");
    CHECK(of_mail.find("bcc") == std::string::npos);

    log_failure("listener", R"(new \Illuminate\Events\CallQueuedListener('App\Listener', 'handle', [
        new \Illuminate\Contracts\Database\ModelIdentifier('App\Order', 4711, [], null),
        new \DateTime('2030-01-31 14:00 UTC'), "\x1b[2J", range(1, 500)]))");
    const auto of_listener = must({"failed", "show", listed({"--tag", "App\\Order:4711"}).at(0)["id"]});
    for (const char* line :
         {"0: App\\Order:4711\n", "1: 2030-01-31 14:00:00", "2: \"\\u001b[2J\"", "and 400 more"})
        CHECK_HAS(of_listener, line);

    put(shared("closure.php"), "<?php $order = 815; return function () use ($order) { strrev('ship'); };");
    log_failure("closure",
                R"(\Illuminate\Queue\CallQueuedClosure::create(require env('SHARED') . '/closure.php'))");
    CHECK_HAS(arguments({"--search", "strrev"}), "strrev('ship'); } with {\n    order: 815");

    log_failure("secret", "new EncryptedTask('hidden')");
    CHECK(shown({"--queue", "secret"})["encrypted"] == true);
    CHECK_HAS(arguments({"--queue", "secret"}), "This job is encrypted");

    php(R"(foreach (['not json', '{"uuid": "cut", "data": {"command": "O:1:\"A\":9999999999:{s:500:\"a"}}'] as $i => $body) {
               app('db')->table('failed_jobs')->insert(['uuid' => "odd$i", 'connection' => 'redis', 'queue' => 'odd',
                   'payload' => $body, 'exception' => '', 'failed_at' => '2001-01-01 00:00:00']);
           })");
    CHECK(arguments({"--search", "not json"}) == "\"not json\"");
    CHECK_HAS(arguments({"--search", "9999999999"}), "O:1:");

    dispatch(
        {{"id", "long"},
         {"do", "php"},
         {"with",
          R"(throw new \Exception("a\nStack trace:\n#0 /a.php(1): pay(4111)\n#1 {main} quoted" . str_repeat('x', 1 << 20));)"}});
    AWAIT(found({"--queue", "default"}) == 1);
    const Json job = shown({"--queue", "default"});
    CHECK(job["cut"] == true);
    CHECK_HAS(job["exception"].get<std::string>(), "Illuminate\\Queue\\Worker");
    CHECK(found({"--error", "quoted"}) == 1);
    CHECK(found({"--error", "pay(41"}) == 0);
}

TEST_CASE_FIXTURE(FailedStore, "failed jobs: a retry that cannot work is refused, and the record stays") {
    settings["queue.connections.sync"] = {{"driver", "sync"}};
    start("main: {workers: 1}");
    log_failure("inline", "new Task('inline')", "sync");
    log_failure("gone", "new Task('gone')", "removed");
    php(R"($bus = app(\Illuminate\Bus\Dispatcher::class);
           $bus->batch([new TaggedTask('plain', 'throwUntil', 'mended')])->name('Invoices')->dispatch();
           $bus->batch([new EncryptedTask('secret', 'throwUntil', 'mended')])->name('Payroll')->dispatch();)");
    AWAIT(failed_jobs().size() == 4);
    open("mended");
    const auto refused = drover({"failed", "retry", "--all"});
    CHECK(refused.status == 1);
    for (const char* why :
         {"retried 0", "`sync`, which has no queue", "no longer has the connection", "is cancelled"})
        CHECK_HAS(refused.text, why);
    CHECK(failed_jobs().size() == 4);

    const auto batches = [&](Words filters) {
        filters.insert(filters.begin(), {"batches", "--json", "-n", "1"});
        const Json answer = Json::parse(must(filters));
        return answer["batches"].empty() ? "" : answer["batches"][0]["name"].get<std::string>();
    };
    CHECK(batches({"--search", "invoice"}) == "Invoices");
    CHECK(batches({"--tag", "order:plain"}) == "Invoices");
    CHECK(batches({"--class", "*EncryptedTask", "--since", "1h"}) == "Payroll");
    CHECK(batches({"--until", "1h"}).empty());
}

TEST_CASE_FIXTURE(FailedStore, "failed jobs: one whose tags() ends the worker still gets its record") {
    start("main: {workers: 1, tries: 1}");
    dispatch({{"id", "fatal"}, {"kind", "Tagged"}, {"with", "exit in tags"}});
    AWAIT(failed_jobs().size() == 1);
    run_job();
    CHECK(found({"--error", "crashed its worker"}) == 1);
}

TEST_CASE_FIXTURE(FailedStore, "failed jobs: a search of thousands misses none, from either end") {
    settings["database.connections.sqlite.synchronous"] = "off";
    start("main: {workers: 0}");
    php(R"(app('db')->statement('create index by_uuid on failed_jobs (uuid)');
        app('db')->insert("with recursive n(i) as (select 1 union all select i + 1 from n where i < 4500)
        insert into failed_jobs (uuid, connection, queue, payload, exception, failed_at)
        select 'job-' || i, 'redis', 'default', ?, case when i % 10 = 0 then 'E: declined' else 'E: timeout' end,
            datetime('now') from n", ['{"timeout":null}']);)");
    CHECK(api("failed-list?search=timeout&limit=1")["total"] == 4050);
    CHECK(api("failed-list?search=timeout&limit=1&count=quick")["total"].is_null());
    CHECK(must({"failed", "forget", "--all", "--search", "timeout"}) == "removed 4050 failed jobs\n");
    CHECK(api("failed-list")["total"] == 450);
}

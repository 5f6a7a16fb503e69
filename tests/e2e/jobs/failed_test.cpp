#include <fmt/core.h>

#include "support/site.hpp"

using namespace e2e;

namespace {

Json ask(const Site& site, Words words) {
    words.emplace_back("--json");
    return Json::parse(site.must(words));
}

/// Adds `count` rows that failed in the year 2001.
void fill_store(Site& site, int count) {
    site.php(fmt::format(
        "app('db')->statement(\"with recursive n(i) as (select 1 union all select i + 1 from n where i < {}) "
        "insert into failed_jobs (uuid, connection, queue, payload, exception, failed_at) select 'old-' || "
        "i, "
        "'redis', 'old', '{{}}', printf('%.300c', 'x'), '2001-01-01 00:00:00' from n\");",
        count));
}

} // namespace

TEST_CASE_FIXTURE(Site, "failed jobs are listed, shown, retried once, forgotten and flushed, in any store") {
    SUBCASE("a table") {}
    if (laravel_has("Queue/Failed/FileFailedJobProvider")) {
        SUBCASE("a file") {
            settings["queue.failed"] = {{"driver", "file"}, {"path", shared("failed.json")}};
        }
    }
    start("main: {queues: [default, mail], workers: 1}");
    CHECK(must({"failed"}) == "no failed jobs\n");
    dispatch({{"id", "pay"}, {"count", 3}, {"do", "throwUntil"}, {"with", "mended"}});
    AWAIT(failed_jobs().size() == 3);
    dispatch({{"id", "mail"}, {"count", 2}, {"queue", "mail"}, {"do", "throw"}, {"with", "100% \x1b[2J"}});
    AWAIT(failed_jobs().size() == 5);

    const Json first = ask(*this, {"failed", "-n", "2"});
    CHECK(first["total"] == 5);
    CHECK(first["jobs"][0]["error"] == "RuntimeException: 100% \x1b[2J");
    CHECK_HAS(must({"failed"}), "100% \\x1b[2J");
    CHECK(ask(*this, {"failed", "--search", "%"})["total"] == 2);
    CHECK(ask(*this, {"failed", "--search", "app\\jobs\\task", "--queue", "default"})["total"] == 3);
    const Json rest = ask(*this, {"failed", "list", "--before", first["next"]});
    REQUIRE(rest["jobs"].size() == 3);
    CHECK(rest["next"].is_null());
    const std::string id = rest["jobs"][2]["id"];
    CHECK_HAS(must({"failed", "show", id}), "pay-0");
    for (const Words& words : {Words{"failed", "retry"},
                               {"failed", "flush", "--queue", "mail"},
                               {"failed", "shop"},
                               {"failed", "flush", "--app", "shop/main"},
                               {"failed", "forget", "--all", "--queue", ""},
                               {"failed", "forget", "--all", "-n", "1"}})
        CHECK(drover(words).status == 2);
    CHECK(drover({"failed", "retry", "all"}).status == 1);

    open("mended");
    const auto one = begin({"failed", "retry", id});
    const auto other = begin({"failed", "retry", id});
    CHECK(one->wait() + other->wait() == 1);
    CHECK(must({"failed", "retry", "--all", "--queue", "default"}) == "retried 2 failed jobs\n");
    AWAIT(ended("pay") == 3);
    CHECK(started("pay") == 6);
    CHECK(ask(*this, {"failed", "forget", first["jobs"][0]["id"]})["count"] == 1);
    CHECK(ask(*this, {"failed", "prune"})["count"] == 0);
    CHECK(must({"failed", "flush"}) == "removed 1 failed job\n");
}

TEST_CASE_FIXTURE(
    Site, "100,000 failed jobs are paged in little memory, unserializing nothing, and pruned on a schedule") {
    app_keys = "php: [php, -d, memory_limit=32M]";
    start("main: {workers: 1}");
    fill_store(*this, 100'000);
    // Unserializing would load the class, and this loader would tell.
    switch_to("two",
              "spl_autoload_register(fn ($class) => $class === 'Trap' && touch(env('SHARED') . '/sprung'));");
    must({"restart"});
    php("$model = new \\Illuminate\\Contracts\\Database\\ModelIdentifier('App\\Order', [4, 'b'], [], null);"
        "$command = 'a:2:{i:0;O:4:\"Trap\":0:{}i:1;' . serialize($model) . '}';"
        "app('queue.failer')->log('redis', 'new', json_encode(['uuid' => 'trap', 'data' => ['command' => "
        "$command]]), "
        "new \\Exception('no'));");
    const Json page = ask(*this, {"failed"});
    CHECK(page["total"] == 100'001);
    CHECK(page["jobs"].size() == 50);
    CHECK(ask(*this, {"failed", "--search", "xxx"})["total"] == 100'000);
    CHECK(ask(*this, {"failed", "show", "trap"})["tags"] == Json::array({"App\\Order:4", "App\\Order:b"}));
    CHECK(access(shared("sprung").c_str(), F_OK) != 0);

    php("app('db')->delete('delete from failed_jobs where id between 3000 and 100000');");
    app_keys += "\nprune: {failed: 7d, batches: 1d}";
    configure("main: {workers: 1}");
    must({"reload"});
    AWAIT(ask(*this, {"failed"})["total"] == 1);
    php("app('db')->statement('drop table failed_jobs');");
    CHECK_HAS(drover({"failed"}).text, "no such table: failed_jobs");
    CHECK_FALSE(logged("cannot prune"));
}

TEST_CASE_FIXTURE(Site, "a retried job that fails again at once keeps its record, and its wait starts anew") {
    start("main: {workers: 2}");
    dispatch({{"id", "bad"}, {"count", 60}, {"do", "throw"}, {"with", "no"}});
    AWAIT(failed_jobs().size() == 60);
    php("app('db')->table('failed_jobs')->get()->each(fn ($row) => "
        "app('db')->table('failed_jobs')->where('id', $row->id)"
        "->update(['payload' => preg_replace('/\"createdAt\":\\d+/', '\"createdAt\":1000', "
        "$row->payload)]));");
    CHECK(must({"failed", "retry", "--all"}) == "retried 60 failed jobs\n");
    AWAIT(started() == 120 && pids("busy").empty() && failed_jobs().size() == 60);
    CHECK(ask(*this, {"top"})["apps"][0]["wait_seconds"]["max"] < 600);
}

TEST_CASE_FIXTURE(Site, "batches show their progress, and their failed jobs are retried") {
    start("main: {workers: 2}");
    php("app(\\Illuminate\\Bus\\Dispatcher::class)->batch([new Task('a'), new Task('b', 'throwUntil', "
        "'mended'), "
        "new Task('c', 'hold', 'c')])->name('Invoices')->allowFailures()->dispatch();");
    const auto batch = [&] { return ask(*this, {"batches"})["batches"][0]; };
    AWAIT(batch()["done"] == 1 && batch()["failed"] == 1);
    CHECK(batch()["state"] == "running");
    CHECK_HAS(must({"batches"}), "1/3");
    open("c");
    AWAIT(batch()["state"] == "failed" && failed_jobs().size() == 1);
    const std::string id = batch()["id"];
    CHECK(ask(*this, {"batches", "show", id})["failed_job_ids"][0] == failed_jobs()[0]["id"]);
    open("mended");
    must({"batches", "retry", id});
    AWAIT(batch()["state"] == "finished");
    CHECK(ended("b") == 1);
    CHECK(ask(*this, {"batches", "prune"})["count"] == 0);
    must({"batches", "forget", id});
    CHECK(must({"batches"}) == "no batches\n");
}

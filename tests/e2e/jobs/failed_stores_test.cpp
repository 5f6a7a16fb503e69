// Search, retry and batch retry, for each kind of queue with each kind of store for failed jobs.

#include "support/servers.hpp"
#include "support/web.hpp"

using namespace e2e;

namespace {

struct StoreAndQueue : WebSite {
    Json post(const std::string& command, const Json& body) {
        const auto page = fetch("/api/" + command, {"-H", bearer(), "-d", body.dump()});
        REQUIRE_MESSAGE(page.status == 200, page.body);
        return Json::parse(page.body);
    }

    /// Each store is tried with a release of its own.
    void use_store(const std::string& name, const Json& store) {
        settings["queue.failed"] = store;
        if (store.contains("table"))
            php(fmt::format(
                R"(\Illuminate\Support\Facades\Schema::connection('{}')->create('{}', function ($table) {{
                    $table->id();
                    $table->string('uuid')->nullable()->unique();
                    $table->text('connection');
                    $table->text('queue');
                    $table->longText('payload');
                    $table->longText('exception');
                    $table->timestamp('failed_at')->useCurrent();
                }});)",
                store["database"].get<std::string>(), store["table"].get<std::string>()));
        switch_to(name);
        must({"restart"});
    }

    void search_and_retry(const std::string& name, const Json& store) {
        INFO("the store is ", name);
        use_store(name, store);
        const auto late =
            fmt::format("if (!file_exists('{}')) throw new \\Exception('Gateway Timeout for Zoë');",
                        shared(name + ".mended"));
        dispatch({{"id", name + "late"}, {"count", 3}, {"do", "php"}, {"with", late}});
        dispatch({{"id", name + "declined"}, {"do", "throw"}, {"with", "declined"}});
        const std::string batch = php(fmt::format(
            R"(return app(\Illuminate\Bus\Dispatcher::class)->batch([new Task('{0}fine'), new Task('{0}part', 'throwUntil', '{0}.mended')])
                   ->allowFailures()->dispatch()->id;)",
            name));
        const auto shown_batch = [&] { return api("batches-show?ids=" + batch); };
        AWAIT(entries("failed", name + "late").size() == 3 && entries("failed", name + "part").size() == 1);
        AWAIT(api("failed-list")["total"] == 5);

        const Json page = api("failed-list?search=timeout&limit=2&count=quick");
        CHECK(page["jobs"].size() == 2);
        CHECK(api("failed-list?search=ZO%C3%8B&before=" + page["next"].get<std::string>())["jobs"].size() ==
              1);
        open(name + ".mended");
        Json all{{"all", true}, {"search", "timeout"}, {"before", page["first"]}};
        if (!page["until"].is_null())
            all["until"] = page["until"];
        CHECK(post("failed-retry", all)["count"] == 3);
        AWAIT(shown_batch()["retryable"] == 1);
        CHECK(post("batches-retry", {{"ids", batch}, {"at_most", 1}})["count"] == 1);
        AWAIT(ended(name + "late") == 3 && shown_batch()["state"] == "finished");
        CHECK(started(name + "late") == 6);
        CHECK(started(name + "part") == 2);
        CHECK(started(name + "declined") == 1);
        CHECK(api("failed-list")["total"] == 1);
    }

    static Json table_in(const char* database, const char* driver = "database-uuids") {
        return {{"driver", driver},
                {"database", database},
                {"table", std::string(driver) == "database" ? "numbered" : "records"}};
    }

    void try_every_store() {
        search_and_retry("sqlite", table_in("sqlite"));
        search_and_retry("mariadb", table_in("mariadb"));
        search_and_retry("postgres", table_in("postgres"));
        if (laravel_has("Queue/Failed/FileFailedJobProvider"))
            search_and_retry("file", {{"driver", "file"}, {"path", shared("failed.json")}});
    }
};

} // namespace

TEST_CASE_FIXTURE(StoreAndQueue,
                  "failed jobs: search, retry and batch retry work for each queue with each store") {
    SKIP_UNLESS(is_installed("/usr/sbin/mariadbd") && php_has("pdo_mysql"), "needs MariaDB and pdo_mysql");
    SKIP_UNLESS(!Postgres::programs().empty() && php_has("pdo_pgsql"), "needs PostgreSQL and pdo_pgsql");
    const MariaDb mariadb(*this);
    settings["database.connections.mariadb"] = settings["database.connections.server"];
    const Postgres postgres(*this);
    settings["database.connections.postgres"] = settings["database.connections.server"];

    SUBCASE("a queue in PostgreSQL") {
        start("main: {workers: 1}");
        try_every_store();
        search_and_retry("numbers", table_in("mariadb", "database"));
    }
    SUBCASE("SQS") {
        SKIP_UNLESS(!variable("DROVER_TEST_MOTO").empty(), "needs moto and the AWS SDK");
        dotenv.erase("QUEUE_CONNECTION");
        const Sqs sqs(*this, {"default"});
        start("main: {workers: 1}");
        try_every_store();
    }
}

TEST_CASE_FIXTURE(
    StoreAndQueue,
    "failed jobs: in a file that is full, a bulk forget leaves what has failed since the list") {
    SKIP_UNLESS(laravel_has("Queue/Failed/FileFailedJobProvider"),
                "this Laravel has no file for failed jobs");
    settings["queue.failed"] = {{"driver", "file"}, {"path", shared("failed.json")}, {"limit", 2}};
    start("main: {workers: 1}");
    dispatch({{"id", "old"}, {"count", 2}, {"do", "throw"}, {"with", "old"}});
    AWAIT(failed_jobs().size() == 2);
    const Json page = api("failed-list");
    const auto listed_at = std::time(nullptr);
    AWAIT(std::time(nullptr) > listed_at);
    dispatch({{"id", "new"}, {"do", "throw"}, {"with", "since"}});
    AWAIT(api("failed-list?error=since")["total"] == 1);
    CHECK(post("failed-forget",
               {{"all", true}, {"before", page["first"]}, {"until", page["until"]}})["count"] == 1);
    CHECK(api("failed-list?error=since")["total"] == 1);
}

// What the dashboard, status, top and the metrics say while something is down or not known.

#include <csignal>

#include "support/browser.hpp"
#include "support/servers.hpp"

using namespace e2e;

namespace {

long highest_point(const Json& line) {
    long most = -1;
    for (const Json& point : line)
        most = point.is_null() ? most : std::max(most, point.get<long>());
    return most;
}

} // namespace

TEST_CASE_FIXTURE(WebSite, "a pool that starts paused or empty reads its depth, and runs no job") {
    start("main: {workers: 1}, off: {connection: database, queues: [slow], workers: 0}");
    must({"pause", "shop/main"});
    dispatch({{"id", "waits"}, {"count", 12}});
    dispatch({{"id", "also"}, {"count", 3}, {"connection", "database"}, {"queue", "slow"}});
    must({"stop"});
    master->wait();
    start_master();
    AWAIT(app()["totals"]["waiting"] == 15 && app()["totals"]["unknown_queues"] == 0);
    AWAIT(pool()["workers"].empty() && pool("off")["workers"].empty());
    CHECK(queue()["waiting"] == 12);
    AWAIT(api("figures")["apps"][0]["series"]["waiting"].back() == 15);
    CHECK(pool()["exits"] == Json{{"pause", 1}});
    CHECK(app()["generation"] == 1);
    CHECK(started() == 0);
    CHECK_HAS(must({"status"}), "jobs: 15 ready");
    must({"resume"});
    AWAIT(ended("waits") == 12);
}

TEST_CASE_FIXTURE(WebSite,
                  "in a browser, a broker's outage is one notice, and its queues are unknown and not empty") {
    NEEDS_BROWSER();
    settings["cache.default"] = "array";
    app_keys = "fleet: true";
    start("main: {queues: [a, b], workers: 1}, more: {queues: [c], workers: 1}, "
          "table: {connection: database, queues: [slow], workers: 0}");
    must({"pause", "shop/main"});
    dispatch({{"id", "redis"}, {"count", 40}, {"queue", "a"}});
    dispatch({{"id", "table"}, {"count", 5}, {"connection", "database"}, {"queue", "slow"}});
    Browser browser(link());
    AWAIT_ON(browser,
             browser.tile("Ready") == "45\n0 more delayed" && highest_point(browser.backlog("Ready")) == 45);
    CHECK_HAS(browser.tile("Jobs a minute"), "0 done since ");
    CHECK(browser.backlog("Ready").front().is_null());
    browser.press("Hosts");
    AWAIT_ON(browser, browser.shows("running", "tbody"));

    redis.command({"save"});
    redis.kill();
    AWAIT_ON(browser, browser.shows("unknown", "tbody") && !browser.shows("running", "tbody"));
    browser.press("Overview");
    AWAIT_ON(browser, browser.tile("Ready") == "5+\nsome unknown: 3 queues cannot be read");
    AWAIT_ON(browser, highest_point(browser.backlog("Ready, at least")) >= 5 &&
                          browser.backlog("Ready").back().is_null());
    CHECK(browser.rows("queues")[0][1] == "unknown");
    AWAIT(contains(status()["alerts"].dump(), "broker_unreachable") &&
          contains(pool("more")["problems"].dump(), "fetch"));
    AWAIT_ON(browser, browser.shows("cannot fetch", ".notice"));
    CHECK(browser.count("main .notice.bad") == 1);

    CHECK(count_in(must({"top"}), "\n! A queue server cannot be used") == 1);
    CHECK_HAS(must({"top"}), "5+ ready, and 3 queues unknown");
    CHECK(count_in(must({"status"}), "! cannot use Redis") == 1);
    const auto metrics = fetch("/metrics").body;
    for (const char* unknown :
         {"drover_app_jobs{", R"(queue="a",state="ready")", R"(pool_demand{app="shop",pool="more"})"})
        CHECK_MESSAGE(!contains(metrics, unknown), unknown);
    CHECK_HAS(metrics, R"(queue="slow",state="ready"} 5)");

    browser.press("Hosts");
    AWAIT_ON(browser, browser.shows("cannot reach its fleet"));
    redis.start();
    AWAIT_ON(browser, browser.shows("running", "tbody") && browser.count("main .notice") == 0);
    browser.press("Overview");
    AWAIT_ON(browser, browser.tile("Ready").starts_with("45\n"));
    must({"resume"});
    AWAIT(ended() == 40);
    AWAIT_ON(browser,
             browser.tile("Ready").starts_with("5\n") && contains(browser.tile("Jobs a minute"), "40 done"));
    browser.check_no_faults();
}

TEST_CASE_FIXTURE(WebSite, "in a browser, what a frozen or stopped master has said does not pass for live") {
    NEEDS_BROWSER();
    start("main: {workers: 1}");
    run_job();
    Browser browser(link() + "#queues");
    AWAIT_ON(browser, browser.shows("1 worker · size 1"));
    browser.ask("evaluate", "getSelection().selectAllChildren(document.querySelector('main h2'))");
    must({"scale", "shop/main", "2"});
    AWAIT_ON(browser, browser.shows("2 workers · size 2"));
    CHECK(browser.ask("evaluate", "String(getSelection())") == "Generation 1");

    master->signal(SIGSTOP);
    // This is said before any request has been given up.
    AWAIT_ON(browser, browser.shows("Drover is slow to answer", ".banner"));
    CHECK(browser.count(".stale") == 1);
    master->signal(SIGCONT);
    AWAIT_ON(browser, browser.count(".banner, .stale") == 0);

    must({"stop"});
    master->wait();
    AWAIT_ON(browser, browser.shows("Drover does not answer", ".banner"));
    browser.press("Pause");
    AWAIT_ON(browser, browser.shows("Drover does not answer", ".toasts"));
    // A toast that is being read does not expire, so only the end of its cause removes it.
    browser.ask("point", "Close", "");
    start_master();
    AWAIT_ON(browser, browser.count(".banner, .toasts .notice") == 0);
    browser.press("Overview");
    browser.press("24h");
    AWAIT_ON(browser, contains(browser.tile("Jobs a minute"), "1 done since "));
    browser.check_no_faults();
}

TEST_CASE_FIXTURE(Site, "top does not show the figures of a frozen master") {
    SKIP_UNLESS(is_installed("tmux"), "needs tmux");
    start("main: {workers: 1}");
    const auto screen = [&] { return tmux({"capture-pane", "-p"}); };
    tmux({"new", "-d", "-x", "120", "-y", "20", current_binary() + " top; echo left $?; sleep 99"});
    AWAIT(contains(screen(), "0 ready; 1 worker"));
    CHECK_FALSE(contains(screen(), "last 5m"));
    master->signal(SIGSTOP);
    AWAIT(screen().starts_with("the master has not answered") && !contains(screen(), "READY"));
    master->signal(SIGCONT);
    AWAIT(contains(screen(), "0 ready; 1 worker"));
    master->signal(SIGSTOP);
    AWAIT(screen().starts_with("the master has not answered"));
    const auto waiting = begin({"status"});
    AWAIT(contains(waiting->text(), "still waiting"));
    tmux({"send-keys", "q"});
    AWAIT(screen().starts_with("left 0"));
    master->signal(SIGCONT);
    CHECK(waiting->wait() == 0);
}

TEST_CASE_FIXTURE(WebSite,
                  "in a browser, a queue that several pools serve counts once, and a capped count says so") {
    NEEDS_BROWSER();
    const Json table{{"driver", "database"}, {"table", "jobs"}, {"queue", "default"}, {"retry_after", 900}};
    settings["queue.connections.long"] = table;
    settings["queue.connections.quick"] = {
        {"driver", "redis"}, {"connection", "default"}, {"queue", "default"}, {"retry_after", 30}};
    start("main: {queues: [shared, own], workers: 2, tries: 2}, quick: {connection: quick, queues: [shared], "
          "workers: 1}, "
          "rows: {connection: database, queues: [shared], workers: 0}, long: {connection: long, queues: "
          "[shared], workers: 0}");
    dispatch({{"id", "again"},
              {"count", 6},
              {"queue", "own"},
              {"do", "php"},
              {"with", "if ($this->task->attempts() === 1) throw new \\Exception('once');"}});
    AWAIT(ended("again") == 6);
    dispatch({{"id", "gate"}, {"count", 3}, {"queue", "shared"}, {"do", "hold"}, {"with", "gate"}});
    AWAIT(started("gate") == 3);
    dispatch({{"id", "shared"}, {"count", 50}, {"queue", "shared"}});
    dispatch({{"id", "own"}, {"count", 33}, {"queue", "own"}});
    dispatch({{"id", "rows"}, {"count", 7}, {"connection", "long"}, {"queue", "shared"}});

    Browser browser(link());
    AWAIT_ON(browser,
             browser.tile("Ready").starts_with("90\n") && highest_point(browser.backlog("Ready")) == 90);
    std::multiset<std::string> rows;
    for (const Json& row : browser.rows("queues"))
        rows.insert(fmt::format("{} {} {}", row[0].get<std::string>(), row[1].get<std::string>(),
                                row[5].get<std::string>()));
    CHECK(rows ==
          std::multiset<std::string>{"own\nmain 33 0", "shared\nlong, rows 7 0", "shared\nmain, quick 50 3"});
    CHECK_FALSE(browser.shows("try again"));
    CHECK_HAS(must({"top"}), "90 ready");
    CHECK_HAS(fetch("/metrics").body, R"(drover_app_jobs{app="shop",state="ready"} 90)");
    CHECK(highest_point(api("figures?queue=shared")["apps"][0]["series"]["waiting"]) == 57);

    open("gate");
    AWAIT(ended() == 6 + 3 + 83);
    AWAIT_ON(browser, contains(browser.tile("Jobs a minute"), "92 done"));
    CHECK(highest_point(browser.backlog("Running")) == 3);

    php(R"(app('db')->statement("with recursive n(i) as (select 1 union all select i + 1 from n where i < 12000)
        insert into jobs (queue, payload, attempts, available_at, created_at) select 'shared', '{}', 0, 1, 1 from n");)");
    AWAIT_ON(browser, contains(browser.tile("Ready"), "+\n") &&
                          highest_point(browser.backlog("Ready, at least")) > 1000);
    CHECK_HAS(fetch("/metrics").body, R"(drover_queue_jobs_capped{app="shop",pool="rows",queue="shared"} 1)");
    browser.check_no_faults();
}

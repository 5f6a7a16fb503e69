#include <csignal>

#include <fmt/core.h>

#include "os/files.hpp"
#include "support/browser.hpp"
#include "support/servers.hpp"

using namespace e2e;

namespace {

const char* const yearly_tasks = R"(
    $this->callAfterResolving(Illuminate\Console\Scheduling\Schedule::class, function ($schedule) {
        $schedule->command('chore tidy')->yearly()->name('tidy');
        $schedule->call(fn () => throw new Exception('<img src=x> is broken'))->yearly()->name('<img src=y>');
    });
)";

} // namespace

TEST_CASE_FIXTURE(WebSite,
                  "the dashboard needs its token, and refuses other sites, other names and large requests") {
    start("main: {workers: 1}");
    const auto token = bearer();
    CHECK(fetch("/healthz").body == "ok\n");
    CHECK(fetch("/metrics").status == 200);
    CHECK(fetch("/metrics", {"-H", "Host: rebound.test"}).status == 401);
    CHECK(fetch("/metrics", {"-H", "X-Forwarded-For: 192.0.2.1"}).status == 401);
    CHECK(fetch("/").status == 401);
    CHECK(fetch(link().substr(origin.size())).status == 200);
    CHECK(fetch("/api/status").status == 401);
    CHECK(fetch("/api/status", {"-H", "Authorization: Bearer " + std::string(32, '0')}).status == 401);
    CHECK(fetch("/api/status", {"-H", token, "-H", "Host: rebound.test"}).status == 403);
    CHECK(fetch("/api/status", {"-H", token, "-H", "Host: Queues.test:443"}).status == 200);
    for (const char* header : {"Origin: http://127.0.0.1:1", "Origin: null", "Sec-Fetch-Site: same-site"})
        CHECK(fetch("/api/pause", {"-H", token, "-H", header, "-d", "{}"}).status == 403);
    CHECK(fetch("/api/pause", {"-H", token}).status == 405);
    CHECK(fetch("/api/pause", {"-H", token, "-d", "[1]"}).status == 400);
    CHECK(fetch("/api/pause", {"-H", token, "-d", std::string(7000, ' ')}).status == 413);
    for (const char* path : {"/api/stop", "/api/upgrade", "/api/reload"})
        CHECK(fetch(path, {"-H", token, "-d", "{}"}).status == 404);
    CHECK(fetch("/../drover.yaml", {"--path-as-is"}).status == 404);
    CHECK(pool()["state"] == "running");

    const int server = *processes("serve-dashboard").begin();
    CHECK(figure_of(server, "Uid:") != 0);
    CHECK_FALSE(
        contains(os::read_if_there(fmt::format("/proc/{}/maps", master->pid()), 1 << 20), "microhttpd"));
    CHECK_FALSE(contains(log() + must({"status", "--json"}), split(token, ' ').back()));
    kill(server, SIGKILL);
    CHECK(fetch("/healthz").status == 200);

    hold("job");
    master->signal(SIGTERM);
    AWAIT(fetch("/healthz").status == 503);
    open("job");
    master->wait();
    start_master();
    CHECK(bearer() == token);

    top_keys = "http: {listen: " + std::to_string(redis.port()) + "}";
    configure("main: {workers: 1}");
    const auto taken = drover({"reload"});
    CHECK(taken.status == 1);
    CHECK_HAS(taken.text, "Address already in use");
    CHECK(fetch("/healthz").status == 0);
    run_job();
}

TEST_CASE_FIXTURE(WebSite, "figures and metrics tell what happened to the jobs, and outlast an upgrade") {
    start(R"(main: {queues: [default, 'odd"\name'], workers: 1, tries: 2})");
    const int doomed = hold("doomed");
    dispatch({{"id", "7"}, {"kind", "Tagged"}, {"do", "sleep"}, {"with", 0.3}});
    dispatch({{"id", "bad"}, {"do", "throw"}, {"with", "declined"}, {"queue", R"(odd"\name)"}});
    dispatch({{"id", "later"}, {"delay", 600}});
    AWAIT(queue()["oldest_wait_seconds"] > 1.5 && queue()["delayed"] == 1);
    CHECK(pool()["workers"][0]["job"]["memory_bytes"] > 1 << 20);
    CHECK(pool()["workers"][0]["cpu_seconds"] > 0);
    kill(doomed, SIGKILL);
    AWAIT(!is_alive(doomed));
    open("doomed");
    const Json expected{{"done", 2}, {"released", 1}, {"failed", 1}, {"died", 1}};
    AWAIT(api("figures")["apps"][0]["jobs"] == expected);
    must({"upgrade"});
    CHECK(Json::parse(must({"top", "--json", "--window", "24h"}))["apps"][0]["jobs"] == expected);
    CHECK_HAS(must({"top"}), R"(odd"\name)");

    const Json tagged = api("recent?search=order:7")["jobs"];
    REQUIRE(tagged.size() == 1);
    CHECK(tagged[0]["tags"] == Json::array({"billing", "order:7"}));
    CHECK(tagged[0]["run_seconds"] >= 0.3);
    const double waited = starts("7")[0]["at"].get<double>() - starts("7")[0]["dispatched"].get<double>();
    CHECK(std::abs(tagged[0]["wait_seconds"].get<double>() - waited) < 1);
    CHECK(api("recent?search=failed+declined")["jobs"].size() == 1);
    CHECK_HAS(api("timeline").dump(), R"(killed by SIGKILL","subject":"shop/main")");

    const auto metrics = fetch("/metrics").body;
    for (const char* line : {R"(drover_jobs_total{app="shop",queue="odd\"\\name",outcome="failed"} 1)",
                             R"(drover_job_run_seconds_count{app="shop",queue="default"} 3)",
                             R"(drover_queue_jobs{app="shop",pool="main",queue="default",state="delayed"} 1)",
                             R"(drover_worker_exits_total{app="shop",pool="main",reason="crash"} 1)"})
        CHECK_HAS(metrics, line);
}

TEST_CASE_FIXTURE(WebSite,
                  "promtool accepts the metrics and the rules, and the shipped queries name real metrics") {
    SKIP_UNLESS(is_installed("promtool"), "needs promtool");
    app_keys = "programs: {idle: {command: sleep 999}}\nschedule: true";
    switch_to("one", yearly_tasks);
    start("main: {workers: 1}");
    must({"schedule", "run", "tidy"});
    run_job();
    AWAIT(contains(fetch("/metrics").body, "drover_jobs_total"));
    const auto metrics = fetch("/metrics").body;
    put(root + "/metrics", metrics);
    for (const auto* check : {"promtool check metrics <metrics",
                              "promtool check rules " SOURCE_ROOT "/config/prometheus-rules.yaml"}) {
        const auto result = run({"sh", "-c", check}, root);
        CHECK_MESSAGE(result.status == 0, result.text);
    }
    const auto names = run({"grep", "-rohE", "\\bdrover_[a-z_]+", SOURCE_ROOT "/config"}).text;
    CHECK(count_in(names, "\n") > 20);
    for (const auto& name : split(trim(names), '\n'))
        CHECK_MESSAGE((contains(metrics, "\n" + name + "{") || contains(metrics, "\n" + name + " ")), name);
}

TEST_CASE_FIXTURE(WebSite, "in a browser, each page shows the app and its buttons steer it") {
    NEEDS_BROWSER();
    app_keys = "fleet: true\nschedule: true";
    switch_to("one", yearly_tasks);
    start("main: {workers: 2}");
    dispatch({{"id", "stuck"}, {"count", 3}, {"do", "throwUntil"}, {"with", "mended"}});
    dispatch({{"id", "markup"}, {"do", "throw"}, {"with", "<img src=x onerror=alert(1)>"}});
    for (const char* order : {"7", "70"})
        dispatch({{"id", order}, {"kind", "Tagged"}});
    php("app(\\Illuminate\\Bus\\Dispatcher::class)->batch([new Task('a'), new Task('b'), new Task('c', "
        "'throw', "
        "'rotten')])->name('Invoices')->allowFailures()->dispatch();");
    AWAIT(failed_jobs().size() == 5 && ended() == 4);
    open("mended");
    hold("endless", {{"timeout", 600}});
    dispatch({{"id", "idle"}, {"count", 2}, {"queue", "parked"}});
    dispatch({{"id", "<img src=x>"}, {"kind", "Tagged"}, {"queue", "parked"}});
    dispatch({{"id", "later"}, {"kind", "Tagged"}, {"queue", "parked"}, {"delay", 3600}});
    Child tour(
        {.argv = {"node", SOURCE_ROOT "/tests/browser/tour.mjs", link()}, .env = os::own_environment()});
    REQUIRE_MESSAGE(tour.wait(280) == 0, tour.text());
    CHECK(ended("stuck") == 3);
    CHECK(started("markup") == 1);
    CHECK(ended("tidy") == 1);
    CHECK(failed_jobs().size() == 2);
    CHECK(entries("failed", "endless").size() == 1);
    CHECK(php("return [app('queue')->size('parked'), app('queue')->size('elsewhere')];") == Json{3, 1});
    CHECK(pool()["state"] == "paused");
    CHECK(pool()["max_workers"] == 3);
    CHECK(app()["generation"] == 2);
}

TEST_CASE_FIXTURE(Site, "top fits its window, follows a resize, and leaves on q") {
    SKIP_UNLESS(is_installed("tmux"), "needs tmux");
    start("main: {queues: 'a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,注文', workers: 2}");
    hold("job", {{"queue", "注文"}});
    tmux({"new", "-d", "-x", "70", "-y", "14", current_binary() + " top; echo left $?; sleep 99"});
    const auto screen = [&] { return tmux({"capture-pane", "-p"}); };
    AWAIT(contains(screen(), "App\\Jobs\\Task"));
    CHECK(screen().starts_with("Drover on"));
    CHECK_HAS(screen(), "注文");
    CHECK_HAS(screen(), " more");
    tmux({"resize-window", "-x", "120", "-y", "40"});
    AWAIT(contains(screen(), "TIME95") && !contains(screen(), " more"));
    tmux({"send-keys", "q"});
    AWAIT(screen().starts_with("left 0"));
}

// A press in the dashboard reaches what it was aimed at, and nothing else.

#include <csignal>

#include "support/browser.hpp"
#include "support/servers.hpp"

using namespace e2e;

namespace {

struct SteeredSite : WebSite {
    std::string browser_kind = "chromium";

    [[nodiscard]] std::set<std::string> paused_pools() const {
        std::set<std::string> paused;
        const Json all = status();
        for (const Json& each : all["apps"]) {
            for (const Json& its_pool : each["pools"]) {
                if (its_pool["state"] == "paused")
                    paused.insert(each["name"].get<std::string>() + "/" +
                                  its_pool["name"].get<std::string>());
            }
        }
        return paused;
    }

    /// Stores records of a job whose payload has the key `timeout`, as every payload has.
    void add_failures(int count, const std::string& job_class, const std::string& error) {
        php(fmt::format(R"($queue = app('queue')->connection('redis');
            app('db')->transaction(function () use ($queue) {{
                for ($i = 0; $i < {}; $i++) {{
                    $payload = json_decode((fn () => $this->createPayload(new Task("old-$i"), 'default'))->call($queue));
                    $payload->displayName = '{}';
                    app('db')->table('failed_jobs')->insert(['uuid' => $payload->uuid, 'connection' => 'redis',
                        'queue' => 'default', 'payload' => json_encode($payload), 'exception' => 'Exception: {}',
                        'failed_at' => now()]);
                }}
            }});)",
                        count, job_class, error));
    }

    long failures() { return php("return app('db')->table('failed_jobs')->count();"); }
};

using Pools = std::set<std::string>;

} // namespace

TEST_CASE_FIXTURE(SteeredSite, "in a browser, Pause reaches its pool while rows move, and only once") {
    NEEDS_BROWSER();
    SUBCASE("Chromium") {}
    SUBCASE("Firefox") {
        SKIP_UNLESS(is_installed("firefox-esr"), "needs Firefox");
        browser_kind = "firefox";
    }
    const auto pool_keys = [](const Words& names) {
        Words all;
        for (const auto& name : names)
            all.push_back(fmt::format("{0}: {{queues: [{0}], min_workers: 0, max_workers: 3}}", name));
        return join(all, ", ");
    };
    start(pool_keys({"mail", "pay", "video"}));
    Browser browser(link() + "#queues", browser_kind);

    browser.ask("point", "Pause", "pay");
    configure(pool_keys({"alpha", "beta", "mail", "pay", "video"}));
    must({"reload"});
    hold("busy", {{"queue", "mail"}, {"timeout", 600}});
    AWAIT_ON(browser, browser.rows("pools").size() == 5 && browser.shows("App\\Jobs\\Task"));
    browser.ask("click");
    AWAIT(!paused_pools().empty());
    CHECK(paused_pools() == Pools{"shop/pay"});

    // A row goes, so another pool's button comes to lie under the pointer, or no button at all.
    Words left{"alpha", "beta", "mail", "pay", "video"};
    for (const std::string gone : {"alpha", "beta"}) {
        browser.ask("point", "Pause", gone);
        std::erase(left, gone);
        configure(pool_keys(left));
        must({"reload"});
        AWAIT_ON(browser, browser.rows("pools").size() == left.size());
        // What comes to lie there depends on the layout, so this case covers the page with a plain element.
        if (gone == "beta")
            browser.ask(
                "evaluate",
                "window.cover = document.createElement('div'); document.documentElement.append(cover); "
                "cover.style.cssText = 'position: fixed; inset: 0; z-index: 99'");
        browser.ask("click");
        AWAIT_ON(browser, browser.shows("nothing was done", ".toasts"));
        browser.ask("evaluate",
                    "document.querySelectorAll('.toasts button').forEach((close) => close.click())");
        AWAIT_ON(browser, !browser.shows("nothing was done", ".toasts"));
    }
    browser.ask("evaluate", "cover.remove()");

    browser.ask("point", "Overview", "");
    browser.ask("tabTo", "Pause", "video");
    configure(pool_keys({"alpha", "mail", "pay", "video"}));
    must({"reload"});
    AWAIT_ON(browser, browser.rows("pools").size() == 4);
    browser.ask("key", "Enter");
    browser.ask("doubleClick", "Pause", "mail");
    browser.ask("point", "Resume", "mail");
    CHECK(paused_pools() == Pools{"shop/mail", "shop/pay", "shop/video"});

    // Someone else resumes the pool, so the button that has the focus now does the opposite.
    browser.ask("tabTo", "Resume", "video");
    must({"resume", "shop/video"});
    browser.ask("tabTo", "Pause", "video");
    browser.ask("key", "Enter");
    browser.ask("tabTo", "Pause", "video");
    CHECK(paused_pools() == Pools{"shop/mail", "shop/pay"});

    browser.ask("tabTo", "Scale", "pay");
    browser.ask("key", "Enter");
    browser.ask("type", "At least", "9");
    browser.ask("key", "Enter");
    AWAIT_ON(browser, browser.shows("must not be above", "dialog"));
    browser.ask("type", "At least", "2");
    browser.ask("key", "Enter");
    AWAIT_ON(browser, browser.shows("0 workers · size 2 to 3 (scaled)") && browser.count("dialog") == 0);
    CHECK(browser.text(":focus") == "Scale");

    open("busy");
    dispatch({{"id", "waits"}, {"count", 4}, {"queue", "pay"}});
    browser.press("Overview");
    AWAIT_ON(browser,
             browser.tile("Ready").starts_with("4\n") && contains(browser.backlog("Ready").dump(), "4"));
    CHECK(started("waits") == 0);
    browser.check_no_faults();
}

TEST_CASE_FIXTURE(SteeredSite,
                  "in a browser, an app that is chosen while the master is slow is the one that is paused") {
    NEEDS_BROWSER();
    start("main: {workers: 1}");
    put(root + "/drover.yaml",
        os::read_if_there(root + "/drover.yaml") +
            "  blog:\n    directory: current\n    pools: {main: {queues: [blog], workers: 1}}\n");
    must({"reload"});
    Browser browser(link() + "#queues?app=shop");
    AWAIT_ON(browser, browser.rows("pools").size() == 1);
    master->signal(SIGSTOP);
    browser.ask("choose", "App", "blog");
    browser.press("Pause");
    master->signal(SIGCONT);
    AWAIT(!paused_pools().empty());
    CHECK(paused_pools() == Pools{"blog/main"});
    browser.ask("back");
    AWAIT_ON(browser, browser.shows("default", "tbody") && !browser.shows("paused", "tbody"));
    browser.check_no_faults();
}

TEST_CASE_FIXTURE(SteeredSite,
                  "in a browser, a bulk action names its filter and its count, and touches only that") {
    NEEDS_BROWSER();
    start("main: {workers: 1}");
    add_failures(400, "Charge", "Gateway timeout");
    add_failures(549, "FlakyReport", "no such report");
    add_failures(51, "Flaky", "declined");
    Browser browser(link() + "#failed");
    AWAIT_ON(browser, browser.shows("1,000 failed jobs"));

    browser.ask("holdAnswers", "search=report");
    browser.ask("type", "Search", "report");
    AWAIT(browser.ask("evaluate", "window.heldAnswers") > 0);
    browser.ask("type", "Search", "timeout");
    AWAIT_ON(browser, browser.shows("400 failed jobs"));
    browser.ask("releaseAnswers");
    CHECK_FALSE(browser.shows("FlakyReport"));

    browser.press("Charge");
    AWAIT_ON(browser, browser.shows("Payload"));
    browser.ask("back");
    browser.press("Select", "Charge");
    browser.press("Forget 1 selected");
    browser.press("Cancel");
    browser.ask("point", "Forget 1 selected", "");
    add_failures(3, "Later", "Gateway timeout");
    browser.ask("doubleClick", "Forget 400 matching", "");
    AWAIT_ON(browser,
             browser.shows("Forget 400 failed jobs of shop?\n\nAll with search “timeout”.", "dialog"));
    CHECK(failures() == 1003);
    browser.press("Forget");
    AWAIT_ON(browser, browser.shows("3 failed jobs"));
    CHECK(failures() == 603);

    browser.ask("open", origin + "/#failed?app=shop&class=Flaky");
    AWAIT_ON(browser, browser.shows("51 failed jobs"));
    browser.press("Older →");
    AWAIT_ON(browser, browser.rows("failed jobs").size() == 1);
    browser.press("Retry", "Flaky");
    AWAIT_ON(browser, browser.rows("failed jobs").size() == 50 && browser.shows("50 failed jobs"));
    AWAIT(ended() == 1);
    CHECK(ended("old-0") == 1);
    browser.check_no_faults();
}

TEST_CASE_FIXTURE(SteeredSite,
                  "in a browser, a batch shows what has run, and is retried only where that can work") {
    NEEDS_BROWSER();
    start("main: {workers: 1}");
    php(R"($bus = app(\Illuminate\Bus\Dispatcher::class);
           $jobs = [new Task('a'), new Task('b', 'throwUntil', 'mended'), new Task('c', 'throwUntil', 'mended')];
           $bus->batch($jobs)->name('Invoices')->allowFailures()->dispatch();
           $skips = new Task('skips', 'php', 'return $this->task->batch()->cancelled();');
           $bus->batch([new Task('first'), new Task('fails', 'throw', 'no'), $skips])->name('Export')->dispatch();)");
    AWAIT(failed_jobs().size() == 3 && ended() == 3);
    Browser browser(link() + "#batches");
    AWAIT_ON(browser, browser.shows("2 of 3 ran or were skipped") && browser.shows("1 of 3"));
    CHECK(browser.count("td button") == 1);
    CHECK(browser.count(".bar .good") == 1);
    CHECK_HAS(must({"batches"}), "2/3 ran or skipped");

    must({"pause"});
    open("mended");
    browser.press("Retry failed", "Invoices");
    AWAIT_ON(browser, browser.shows("Retry 2 failed jobs", "dialog"));
    browser.press("Retry");
    AWAIT_ON(browser, browser.shows("2 being retried") && browser.count("td button") == 0);
    must({"resume"});
    AWAIT_ON(browser, browser.shows("Invoices finished") && browser.shows("3 of 3"));
    CHECK(ended("b") + ended("c") == 2);
    CHECK(failed_jobs().size() == 1);
    browser.check_no_faults();
}

TEST_CASE_FIXTURE(
    SteeredSite,
    "in a browser, a late count takes no other dialog's place, and a delete stops at its count") {
    NEEDS_BROWSER();
    start("main: {workers: 0}");
    dispatch({{"id", "first"}, {"count", 4}});
    Browser browser(link() + "#jobs");
    browser.ask("holdAnswers", R"("all":"true")");
    browser.press("Delete all waiting");
    browser.press("Select", "App\\Jobs\\Task");
    browser.press("Delete 1 selected");
    AWAIT_ON(browser, browser.shows("Delete 1 job of", "dialog") &&
                          browser.ask("evaluate", "window.heldAnswers") == 1);
    browser.ask("releaseAnswers");
    AWAIT_ON(browser, browser.shows("Nothing was changed", ".toasts"));
    CHECK(browser.shows("Delete 1 job of", "dialog"));
    browser.press("Cancel");

    browser.press("Delete all waiting");
    AWAIT_ON(browser, browser.shows("Delete 4 jobs of", "dialog"));
    dispatch({{"id", "later"}, {"count", 3}});
    browser.press("Delete");
    AWAIT_ON(browser, browser.shows("Deleted 4 jobs.\nmore jobs match now", ".toasts"));
    must({"scale", "shop/main", "1"});
    AWAIT(ended("later") == 3);
    CHECK(started("first") == 0);
    browser.check_no_faults();
}

TEST_CASE_FIXTURE(SteeredSite, "a search of the failed jobs ends when its browser has left") {
    switch_to(
        "one",
        R"(while (str_contains(file_get_contents('/proc/self/cmdline'), "\0store\0")) { usleep(10000); })");
    start("main: {workers: 1}");
    Child client(
        {.argv = {"curl", "-q", "-s", "--noproxy", "*", "-H", bearer(), origin + "/api/failed-list"}});
    AWAIT(processes(" store ").size() == 1);
    client.signal(SIGKILL);
    AWAIT(processes(" store ").empty());
}

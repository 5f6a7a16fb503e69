// The dashboard of a host with many apps, queues and classes.

#include "support/browser.hpp"

using namespace e2e;

namespace {

std::string long_queue_name(int app, int number) {
    return fmt::format("notifications-for-enterprise-customers-in-region-{:02}-shard-{:02}", app, number);
}

std::string many_apps() {
    std::string yaml;
    for (int app = 1; app < 20; ++app) {
        Words queues;
        for (int number = 0; number < 26; ++number)
            queues.push_back(long_queue_name(app, number));
        yaml +=
            fmt::format("  app{:02}:\n    directory: current\n    pools: {{a-pool-with-a-rather-long-name: "
                        "{{queues: [{}], workers: 0, max_backlog: 5}}}}\n",
                        app, join(queues, ", "));
    }
    return yaml;
}

} // namespace

TEST_CASE_FIXTURE(
    WebSite, "in a browser, the worst of 20 apps, 500 queues and 200 classes comes first, even at 390 px") {
    NEEDS_BROWSER();
    start("main: {queues: [default, b, c, d, e, constructor], workers: 2}");
    put(root + "/drover.yaml", os::read_if_there(root + "/drover.yaml") + many_apps());
    must({"reload"});
    php(R"($queue = app('queue')->connection('redis');
           for ($i = 0; $i <= 200; $i++) {
               $job = $i === 200 ? new Task('bad', 'throw', str_repeat('unbroken', 30)) : new Task("job-$i");
               $payload = json_decode((fn () => $this->createPayload($job, 'default'))->call($queue));
               $payload->displayName = 'App\Jobs\Billing\Subscriptions\RecalculateProratedInvoiceTotals' . min($i, 199);
               $queue->pushRaw(json_encode($payload));
           })");
    const auto worst = long_queue_name(17, 21);
    dispatch({{"id", "waits"}, {"count", 9}, {"queue", worst}});
    AWAIT(ended() == 200 && failed_jobs().size() == 1);

    Browser browser(link());
    AWAIT_ON(browser, browser.tile("Ready") == "9\n0 more delayed" && browser.shows("Too many jobs wait"));
    CHECK(browser.rows("apps")[0][0] == "app17\nToo many jobs wait");
    CHECK_HAS(browser.rows("queues")[0][0].get<std::string>(), worst);
    CHECK(browser.shows("1–25 of 500 queues"));
    browser.ask("type", "Filter queues", "region-03 shard-1");
    AWAIT_ON(browser, browser.shows("10 queues that match, of 500"));
    browser.ask("tabTo", "Queue", "");
    browser.ask("key", "Enter");
    browser.ask("key", "Enter");
    CHECK_HAS(browser.rows("queues")[0][0].get<std::string>(), long_queue_name(3, 19));

    browser.ask("open", origin + "/#classes?app=shop");
    AWAIT_ON(browser, browser.shows("1–25 of 200 classes"));
    CHECK_HAS(browser.rows("classes")[0][0].get<std::string>(), "Totals199");
    CHECK(browser.rows("classes")[0][1] == "50%");
    browser.ask("tabTo", "Next", "");
    browser.ask("key", "Enter");
    AWAIT_ON(browser, browser.shows("26–50 of 200 classes"));

    browser.ask("resize", 390, 800);
    for (const std::string page :
         {"apps", "overview?app=app17", "queues?app=app17", "queues?app=shop", "classes?app=shop",
          "jobs?app=app17", "recent?app=shop", "failed?app=shop", "timeline?app=app17"}) {
        browser.ask("open", origin + "/#" + page);
        AWAIT_ON(browser, browser.count("tbody tr") > 0);
        CHECK_MESSAGE(browser.ask("cutOff") == Json::array(), page);
        if (const auto folder = variable("SCREENSHOTS"); !folder.empty())
            browser.ask("screenshot", fmt::format("{}/many-{}.png", folder, page));
    }
    browser.check_no_faults();
}

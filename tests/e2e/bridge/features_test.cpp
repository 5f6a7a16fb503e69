// Laravel's own job features, while the pool grows from zero, shrinks, and is deployed without a pause.

#include <algorithm>
#include <csignal>

#include "support/site.hpp"

using namespace e2e;

namespace {

class Storm : public Site {
public:
    Storm() {
        dotenv["QUEUE_CONNECTION"] = variable("DROVER_TEST_QUEUE", "redis");
        start("main: {min_workers: 0, max_workers: 4, idle_timeout: 200ms}, "
              "serial: {queues: 'high,low', balance: priority, min_workers: 0, max_workers: 1}");
        deploys_ = std::make_unique<Child>(
            os::Command{.argv = {"sh", "-ec", "while \"$0\" restart; do sleep 0.7; done", current_binary()},
                        .directory = root});
    }

    ~Storm() {
        CHECK_MESSAGE(!deploys_->has_exited(), deploys_->text());
        CHECK(eventually([&] { return app()["generation"] > 1; }));
    }

    /// Waits until the job's `failed()` hook has run and the store has it, and returns the exception's
    /// message.
    std::string failure_of(const std::string& id) {
        INFO("the job ", id);
        AWAIT(!entries("failed", id).empty() && contains(failed_jobs().dump(), "\\\\\\\"" + id + "\\\\\\\""));
        CHECK(entries("failed", id).size() == 1);
        return entries("failed", id)[0]["result"];
    }

    double time_of(const std::string& event, const std::string& id, std::size_t nth = 0) {
        return entries(event, id).at(nth)["at"];
    }

    Words order_of(const std::string& id) {
        Words order;
        for (const Json& job : starts(id))
            order.push_back(job["id"]);
        return order;
    }

private:
    std::unique_ptr<Child> deploys_;
};

} // namespace

// Laravel counts in whole seconds, so a delay of N lasts more than N - 1.
TEST_CASE_FIXTURE(Storm,
                  "features: tries, backoff, retryUntil, maxExceptions, release, fail and queue:retry") {
    const Json throwing{{"do", "throwUntil"}, {"with", "mended"}};
    const auto send = [&](Json job) {
        job.update(throwing);
        dispatch(job);
    };
    send({{"id", "tries"}, {"tries", 3}, {"backoff", "0,2"}});
    send({{"id", "exceptions"}, {"tries", 9}, {"maxExceptions", 2}});
    send({{"id", "until"}, {"tries", 1}, {"backoff", 1}, {"retryUntil", time(nullptr) + 5}});
    dispatch({{"id", "release"}, {"do", "release"}, {"with", 2}, {"tries", 2}});
    dispatch({{"id", "fail"}, {"do", "fail"}, {"with", "declined"}, {"tries", 9}});
    dispatch({{"id", "delay"}, {"delay", 2}});

    CHECK(failure_of("tries") == "not yet");
    REQUIRE(started("tries") == 3);
    CHECK(time_of("start", "tries", 2) - time_of("start", "tries", 1) > 1);
    CHECK(failure_of("exceptions") == "not yet");
    CHECK(started("exceptions") == 2);
    CHECK(failure_of("fail") == "declined");
    CHECK(started("fail") == 1);
    failure_of("until");
    CHECK(started("until") > 1);
    AWAIT(ended("release") == 2 && ended("delay") == 1);
    CHECK(time_of("start", "release", 1) - time_of("start", "release") > 1);
    CHECK(time_of("start", "delay") - starts("delay")[0]["dispatched"].get<double>() > 1);

    open("mended");
    for (const Json& failed : failed_jobs()) {
        if (contains(failed["payload"], "\"backoff\":\"0,2\""))
            artisan({"queue:retry", failed["id"]});
    }
    AWAIT(ended("tries") == 1);
    CHECK(starts("tries").back()["attempt"] == 1);
    CHECK(failed_jobs().size() == 3);
}

TEST_CASE_FIXTURE(Storm,
                  "features: timeout, failOnTimeout, priority and FIFO order, afterCommit and encryption") {
    dispatch({{"id", "timeout"}, {"do", "hold"}, {"with", "never"}, {"timeout", 1}, {"tries", 2}});
    dispatch({{"id", "strict"},
              {"do", "hold"},
              {"with", "never"},
              {"timeout", 1},
              {"tries", 9},
              {"failOnTimeout", true}});
    dispatch({{"id", "outer"}, {"do", "transact"}});
    hold("row-first", {{"queue", "low"}});
    Words expected{"row-first"};
    for (const std::string queue : {"low", "high"})
        dispatch({{"id", "row-" + queue}, {"queue", queue}, {"count", 15}, {"do", "sleep"}, {"with", 0.05}});
    for (int i = 0; i < 30; ++i)
        expected.push_back(fmt::format("row-{}-{}", i < 15 ? "high" : "low", i % 15));
    dispatch({{"id", "secret"}, {"kind", "Encrypted"}, {"do", "fail"}, {"with", "card 4242"}});
    open("row-first");

    AWAIT(ended("row") == 31);
    CHECK(order_of("row") == expected);
    CHECK(most_at_once("row") == 1);
    failure_of("timeout");
    CHECK(started("timeout") == 2);
    failure_of("strict");
    CHECK(started("strict") == 1);
    finished("outer");
    finished("outer/commit");
    CHECK(time_of("start", "outer/commit") > time_of("commit", "outer"));
    CHECK(started("outer/rollBack") == 0);
    AWAIT(failed_jobs().size() == 3);
    CHECK(entries("failed", "secret").at(0)["result"] == "card 4242");
    for (const Json& failed : failed_jobs())
        CHECK_FALSE(contains(failed["payload"], "card 4242"));
}

TEST_CASE_FIXTURE(Storm, "features: chains, and batches with then, catch and finally") {
    php("$bus = app(\\Illuminate\\Bus\\Dispatcher::class);"
        "$tasks = fn ($id, $count) => array_map(fn ($i) => new Task(\"$id-$i\", 'sleep', 0.2), range(0, "
        "$count - 1));"
        "$bus->chain($tasks('chain', 4))->dispatch();"
        "$bus->chain([new Task('broken-0', 'throw', 'no'), new Task('broken-1')])->catch(new Note('catch', "
        "'broken'))->dispatch();"
        "foreach (['good' => [], 'bad' => [new Task('rotten', 'throw', 'no')]] as $id => $more)"
        "    $bus->batch([...$tasks($id, 10), ...$more])->then(new Note('then', $id))->catch(new "
        "Note('catch', $id))"
        "        ->finally(new Note('finally', $id))->dispatch();");
    AWAIT(entries("finally").size() == 2 && ended("chain") == 4 && entries("catch").size() == 2);
    CHECK(order_of("chain") == Words{"chain-0", "chain-1", "chain-2", "chain-3"});
    CHECK(most_at_once("chain") == 1);
    CHECK(order_of("broken") == Words{"broken-0"});
    CHECK(started("good") == 10);
    CHECK(entries("then").size() == 1);
    CHECK(time_of("then", "good") > time_of("end", "good", 9));
    CHECK(entries("catch", "bad").size() == 1);
}

TEST_CASE_FIXTURE(Storm, "features: unique jobs, WithoutOverlapping and Redis::throttle") {
    hold("unique", {{"kind", "Unique"}});
    dispatch({{"id", "duplicate"}, {"kind", "Unique"}});
    hold("early", {{"kind", "UniqueUntilProcessing"}});
    run_job({{"kind", "UniqueUntilProcessing"}});
    open("early");
    open("unique");
    finished("unique");
    AWAIT(pids("busy").empty());
    run_job({{"kind", "Unique"}});
    CHECK(started("duplicate") == 0);

    dispatch({{"id", "throttled"}, {"count", 4}, {"do", "throttled"}, {"with", "key"}, {"tries", 99}});
    php("foreach (range(0, 3) as $i) { $job = new Task(\"alone-$i\", 'sleep', 0.3); $job->tries = 99;"
        "dispatch($job->through([new \\Illuminate\\Queue\\Middleware\\WithoutOverlapping('key', 1)])); }");
    AWAIT(ended("alone") == 4 && entries("allowed").size() == 4);
    CHECK(most_at_once("alone") == 1);
    CHECK(time_of("allowed", "throttled", 2) - time_of("allowed", "throttled") > 1);
    CHECK(failed_jobs().empty());
}

TEST_CASE_FIXTURE(Storm, "features: an Interruptible job gets TERM on a deploy, and no other job does") {
    SKIP_UNLESS(laravel_has("Contracts/Queue/Interruptible"), "this Laravel has no Interruptible");
    hold("plain");
    hold("willing", {{"kind", "Interruptible"}});
    finished("willing");
    CHECK(entries("interrupted", "willing").at(0)["result"] == SIGTERM);
    open("plain");
    CHECK(finished("plain") == false);
}

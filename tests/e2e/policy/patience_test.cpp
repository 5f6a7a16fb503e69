// Drover kills no work that the stock worker would have finished.

#include <csignal>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "support/servers.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(Site, "patience: the failed() of a job that has timed out may outlast kill_grace") {
    start("main: {workers: 1, timeout: 1, kill_grace: 1s}");
    hold("slow", {{"whenFailed", "sleep(3);"}});
    AWAIT(failed_jobs().size() == 1);
    CHECK(entries("failed", "slow").size() == 1);
    AWAIT(pool()["exits"] == Json{{"timeout", 1}});
}

TEST_CASE_FIXTURE(Site,
                  "patience: a job that has to be killed still obeys failOnTimeout, with a slow failed()") {
    start("main: {workers: 1, timeout: 1, kill_grace: 500ms, tries: 3}");
    hold("hung",
         {{"do", "shell"}, {"with", "sleep 7100"}, {"failOnTimeout", true}, {"whenFailed", "sleep(3);"}});
    AWAIT(failed_jobs().size() == 1);
    CHECK(started("hung") == 1);
}

TEST_CASE_FIXTURE(Site, "patience: a master that was frozen kills no worker by what it knew before") {
    start("main: {workers: 3, timeout: 2, kill_grace: 500ms, pop_timeout: 2s}");
    const auto workers = pids();
    dispatch({{"id", "job"}, {"count", 36}, {"do", "sleep"}, {"with", 0.5}});
    AWAIT(pids("busy").size() == 3);
    master->signal(SIGSTOP);
    AWAIT(ended() >= 27);
    master->signal(SIGCONT);
    AWAIT(ended() == 36);
    CHECK(pids() == workers);
    CHECK(started() == 36);
}

TEST_CASE_FIXTURE(Site, "patience: pops that wait for a frozen Redis are not killed") {
    dotenv["CACHE_STORE"] = "array";
    start("main: {workers: 2, pop_timeout: 2s, sleep: 100ms}");
    const auto workers = pids();
    const auto server = static_cast<int>(redis.info("process_id:"));
    kill(server, SIGSTOP);
    const double frozen = os::now();
    AWAIT(os::now() > frozen + 6);
    kill(server, SIGCONT);
    run_job();
    CHECK(pids() == workers);
}

TEST_CASE_FIXTURE(Site, "patience: long polls over several queues do not add up to pop_timeout") {
    SKIP_UNLESS(!variable("DROVER_TEST_MOTO").empty() && !variable("DROVER_TEST_AWS").empty(),
                "needs Moto and the AWS SDK");
    const Sqs server(*this, {"a", "b", "c", "default"});
    php("$sqs = app('queue')->connection(); foreach (['a', 'b', 'c'] as $name) "
        "$sqs->getSqs()->setQueueAttributes("
        "['QueueUrl' => $sqs->getQueue($name), 'Attributes' => ['ReceiveMessageWaitTimeSeconds' => '2']]);");
    dispatch({{"id", "last"}});
    start("main: {queues: [a, b, c, default], balance: priority, workers: 1, pop_timeout: 4s, poll: 200ms}");
    finished("last");
    CHECK(pool()["exits"].empty());
}

TEST_CASE_FIXTURE(Site, "patience: jobs that exit slow down no worker's start") {
    start("main: {workers: 1}");
    dispatch({{"id", "bad"}, {"count", 12}, {"do", "exit"}, {"with", 1}});
    // With a back-off for each, these starts would be spread over a minute.
    AWAIT(failed_jobs().size() == 12);
    run_job();
}

TEST_CASE_FIXTURE(Site, "patience: a job goes on printing when its master has died") {
    SUBCASE("with FFI") {}
    SUBCASE("without") {
        app_keys = "php: [php, -d, ffi.enable=0]";
    }
    start("main: {workers: 1}");
    run_job();
    hold("job", {{"do", "php"},
                 {"with", "$this->hold('job'); for ($i = 0; $i < 1000; $i++) "
                          "file_put_contents('php://stderr', str_pad('', 999, 'x') . PHP_EOL);"}});
    AWAIT(processes("keep-output").size() == 1);
    master->signal(SIGKILL);
    master->wait();
    open("job");
    finished("job");
    AWAIT(processes("queue:work").empty() && processes("keep-output").empty());
    CHECK(failed_jobs().empty());
}

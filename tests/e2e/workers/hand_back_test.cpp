// A dead worker's job comes back early only where its next attempt cannot meet what the dead one held.

#include <csignal>

#include "os/clock.hpp"
#include "support/servers.hpp"

using namespace e2e;

namespace {

struct Locking : Site {
    Locking() { dotenv["RETRY_AFTER"] = "600"; }

    /// Starts a job that holds until open(id), behind this middleware, and returns its worker.
    int hold_behind(const std::string& id, const std::string& middleware) {
        php(fmt::format("dispatch((new Task('{0}', 'hold', '{0}'))->through([{1}]));", id, middleware));
        AWAIT(started(id) == 1);
        return starts(id)[0]["pid"];
    }

    /// Runs `code` in a job, and kills its worker once that has come to `$wait()`.
    void kill_within(const std::string& code) {
        const int worker =
            hold("job", {{"do", "php"},
                         {"with", "$wait = function () { \\App\\Journal::write('inside', 'job'); "
                                  "$this->hold('job'); }; " +
                                      code}});
        AWAIT(entries("inside").size() == 1);
        kill(worker, SIGKILL);
        AWAIT(!is_alive(worker));
        open("job");
    }
};

const std::string overlap = R"((new \Illuminate\Queue\Middleware\WithoutOverlapping('key')))";

} // namespace

TEST_CASE_FIXTURE(Locking, "hand-back: the dead attempt's overlap lock is released first") {
    std::string middleware = overlap + "->expireAfter(500)";
    SUBCASE("on Redis") {}
    SUBCASE("in files, for a job that would otherwise vanish") {
        dotenv["CACHE_STORE"] = "file";
        middleware += "->dontRelease()";
    }
    SUBCASE("with the queue in a database") {
        dotenv["QUEUE_CONNECTION"] = "database";
    }
    start("main: {workers: 2, tries: 2}");
    kill(hold_behind("job", middleware), SIGKILL);
    AWAIT(started("job") == 2);
    open("job");
    AWAIT(ended("job") == 1);
    CHECK(starts("job")[1]["attempt"] == 2);
    CHECK(failed_jobs().empty());
}

TEST_CASE_FIXTURE(Locking,
                  "hand-back: the next master releases the lock of a worker that died with its own") {
    start("main: {workers: 1, tries: 2}");
    const int worker = hold_behind("job", overlap);
    AWAIT(contains(problems(), "WithoutOverlapping lock that never expires"));
    master->signal(SIGKILL);
    master->wait();
    kill(worker, SIGKILL);
    start_master();
    AWAIT(started("job") == 2);
}

TEST_CASE_FIXTURE(Locking, "hand-back: a lock that has passed to another job is left to it") {
    start("main: {workers: 2, tries: 2}");
    const int worker = hold_behind("first", overlap + "->expireAfter(500)");
    redis.command({"-n", "1", "FLUSHDB"});
    hold_behind("second", overlap + "->expireAfter(500)");
    kill(worker, SIGKILL);
    AWAIT(logged("since it may hold a lock"));
    CHECK(redis.command({"-n", "1", "DBSIZE"}) == "1");
    CHECK(started("first") == 1);
}

TEST_CASE_FIXTURE(
    Locking, "hand-back: a lock around a callback is released, and those that are not held are forgotten") {
    start("main: {workers: 1, tries: 2}");
    php("app('cache')->lock('busy', 500)->get();");
    kill_within("app('cache')->lock('early', 500)->get(fn () => 1); app('cache')->lock('busy', 500)->get(fn "
                "() => 1); "
                "return app('cache')->lock('late', 500)->block(1, fn () => $wait() ?? 'inside');");
    AWAIT(ended("job") == 1);
    CHECK(entries("end", "job")[0]["result"] == "inside");
}

TEST_CASE_FIXTURE(Locking, "hand-back: a lock is released for a job that exits inside its callback") {
    start("main: {workers: 1, tries: 2}");
    dispatch({{"id", "job"},
              {"do", "php"},
              {"with", "return app('cache')->lock('key', 500)->get(fn () => $this->task->attempts() > 1 ? "
                       "'inside' : exit);"}});
    AWAIT(ended("job") == 1);
    CHECK(entries("end", "job")[0]["result"] == "inside");
}

TEST_CASE_FIXTURE(Locking,
                  "hand-back: what cannot be released makes the job wait as under the stock worker") {
    dotenv["RETRY_AFTER"] = "5";
    std::string claim;
    std::string keys;
    SUBCASE("a lock without a callback") {
        claim = "app('cache')->lock('once', 3)->get()";
    }
    SUBCASE("a lock that is acquired directly, as Cache::funnel() does") {
        claim = "app('cache')->lock('once', 3)->acquire()";
    }
    SUBCASE("has() and then put()") {
        claim = "!app('cache')->has('once') && app('cache')->put('once', 1, 3)";
    }
    SUBCASE("Cache::add") {
        claim = "app('cache')->store('file')->add('once', 1, 3)";
    }
    SUBCASE("a script on Redis") {
        claim = "app('redis')->throttle('once')->block(0)->allow(1)->every(3)->then(fn () => true, fn () => "
                "false)";
    }
    SUBCASE("hand_back: retry_after") {
        claim = "true";
        keys = "hand_back: retry_after";
    }
    start("main: {workers: 1, tries: 2, " + keys + "}");
    kill_within("$got = " + claim + "; $wait(); return $got;");
    AWAIT(ended("job") == 1);
    CHECK(entries("end", "job")[0]["result"] == true);
    CHECK(starts("job")[1]["at"].get<double>() - starts("job")[0]["at"].get<double>() > 3.9);
}

TEST_CASE_FIXTURE(Locking, "hand-back: four jobs of 15 MB that die together all come back") {
    std::optional<TlsRedis> tls;
    SUBCASE("on Redis") {}
    SUBCASE("through the probe") {
        tls.emplace(*this).leave_to_probe();
    }
    app_keys = "php: [php, -d, memory_limit=-1]";
    start("main: {workers: 4, tries: 2, memory: 1G}");
    php("ini_set('memory_limit', '-1');");
    dispatch({{"id", "big"}, {"count", 4}, {"do", "hold"}, {"with", "gate"}, {"bytes", 15'000'000}});
    REQUIRE(eventually([&] { return started() == 4; }, 120));
    for (const Json& start : starts())
        kill(start["pid"].get<int>(), SIGKILL);
    // Redis takes seconds to decode each of them, once for the hand-back and once for the pop.
    REQUIRE(eventually([&] { return started() == 8; }, 120));
}

TEST_CASE_FIXTURE(Site, "renewal: a payload of 2 MB is renewed over TLS") {
    dotenv["RETRY_AFTER"] = "3";
    const TlsRedis server(*this);
    SUBCASE("by the master") {}
    SUBCASE("through the probe") {
        server.leave_to_probe();
    }
    start("main: {workers: 2, tries: 3, sleep: 100ms}");
    hold("big", {{"bytes", 2'000'000}});
    await_age("big", 6);
    CHECK(started("big") == 1);
    CHECK_FALSE(logged("so it is disconnected"));
}

TEST_CASE_FIXTURE(Site, "renewal: it and a hand-back go on while Redis is full, and a refusal is told") {
    dotenv["RETRY_AFTER"] = "3";
    start("main: {workers: 3, tries: 3, sleep: 100ms}");
    hold("long");
    const int doomed = hold("killed");
    redis.command({"CONFIG", "SET", "maxmemory", "1"});
    await_age("killed", 6);
    CHECK(started() == 2);
    kill(doomed, SIGKILL);
    AWAIT(started("killed") == 2 && logged("handed back"));
    redis.command({"ACL", "SETUSER", "default", "-zadd"});
    AWAIT(contains(problems(), "cannot renew or hand back"));
}

TEST_CASE_FIXTURE(Site, "renewal: a locked row holds up no other job's") {
    SKIP_UNLESS(is_installed("/usr/sbin/mariadbd") && php_has("pdo_mysql"), "needs MariaDB and pdo_mysql");
    dotenv["RETRY_AFTER"] = "3";
    const MariaDb server(*this);
    start("main: {workers: 3, tries: 3, sleep: 100ms}");
    hold("locked");
    hold("other");
    php("$db = app('db')->connection('server'); $db->beginTransaction(); "
        "$db->table('jobs')->where('id', 1)->lockForUpdate()->get();");
    await_age("other", 7);
    CHECK(started() == 2);
    CHECK_HAS(problems(), "row is locked");
    php("app('db')->connection('server')->rollBack();");
}

// What each key means, and what is said when it is wrong.

#include <unistd.h>

#include "config/files.hpp"
#include "config/values.hpp"

using namespace drover;
using namespace drover::config;
using test::ConfigFiles;
using Words = std::vector<std::string>;

TEST_CASE("config: durations") {
    for (const auto& [text, seconds] : std::vector<std::pair<std::string, double>>{{"0", 0},
                                                                                   {"90", 90},
                                                                                   {"90s", 90},
                                                                                   {"500ms", 0.5},
                                                                                   {"5m", 300},
                                                                                   {"1.5h", 5400},
                                                                                   {"1h30m", 5400},
                                                                                   {"1h 30m", 5400},
                                                                                   {"2 Minutes", 120},
                                                                                   {"365d", 31536000},
                                                                                   {"010", 10}}) {
        CHECK(parse_duration(text).value_or(-1) == seconds);
    }
    for (const std::string text : {"", "s", "-1", "1h30", "1 2", "5x", "366d", "1e3", ".nan", ".inf", "0x10"})
        CHECK_MESSAGE(!parse_duration(text), text);
}

TEST_CASE("config: sizes") {
    for (const char* text : {"128", "128M", "128 mb", "128MiB", "131072K", "0.125G"})
        CHECK(parse_size(text) == 128 * megabyte);
    for (const std::string text : {"", "M", "-1", "1G5M", "1025G", "134217728", "12X", ".inf"})
        CHECK_MESSAGE(!parse_size(text), text);
}

TEST_CASE("config: whole numbers are decimal") {
    CHECK(parse_integer("010") == 10);
    CHECK(parse_integer("08") == 8);
    CHECK(parse_integer("+5") == 5);
    CHECK(parse_integer("-5") == -5);
    for (const std::string text : {"", "+", "+-5", "0x10", "1_000", "1e3", "1.0", "99999999999999999999"})
        CHECK_MESSAGE(!parse_integer(text), text);
}

TEST_CASE_FIXTURE(ConfigFiles, "config: an empty pool has the documented defaults") {
    const auto config = good(pool(""));
    const auto& shop = config.apps.at(0);
    const auto& main = shop.pools.at(0);
    CHECK(config.max_workers == worker_limit);
    CHECK(shop.launch.directory == root);
    CHECK(shop.launch.share_opcache);
    CHECK(!shop.follow_symlink);
    CHECK(main.queues.empty());
    CHECK(main.balance == Balance::automatic);
    CHECK(main.min_workers == 1);
    CHECK(main.max_workers == 10);
    CHECK(main.kill_memory == 0);
    CHECK(main.stop_timeout == 0);
    CHECK(main.kill_grace == 5);
}

TEST_CASE_FIXTURE(ConfigFiles, "config: every pool key") {
    const auto read = good_pool(
        "connection: redis, queues: [{name: high, weight: 3, min_workers: 1, max_workers: 2}, low], "
        "balance: Simple, min_workers: 0, max_workers: 20, idle_timeout: 1m, max_jobs: 1000, max_time: 1h, "
        "memory: 256, kill_memory: 1G, stop_timeout: 2m, kill_grace: 7, pop_timeout: 9, timeout: 90s, "
        "tries: 3, backoff: [10, 1m], sleep: 500ms, rest: 2, force: yes, nice: -5, max_crashes: 2, "
        "reclaim_memory: false, args: --name=x -v");
    const Pool expected{.name = "main",
                        .queues = {{"high", 3, 1, 2}, {"low"}},
                        .balance = Balance::simple,
                        .min_workers = 0,
                        .max_workers = 20,
                        .idle_timeout = 60,
                        .max_jobs = 1000,
                        .max_time = 3600,
                        .memory = 256 * megabyte,
                        .kill_memory = 1024 * megabyte,
                        .stop_timeout = 120,
                        .kill_grace = 7,
                        .pop_timeout = 9,
                        .work = {"redis", 90, 3, "10,60", 0.5, 2, true, -5, 2, false, {"--name=x", "-v"}}};
    CHECK(read == expected);
    CHECK(good_pool("workers: 2") == good_pool("min_workers: 2, max_workers: 2"));
    CHECK(good_pool("queues: 'high, default'") == good_pool("queues: [high, default]"));
}

TEST_CASE_FIXTURE(ConfigFiles, "config: every host and app key") {
    write("current/artisan", "");
    const auto config = good(R"(
socket: run/drover.sock
state_directory: /var/lib/drover/
max_workers: 64
apps:
  shop:
    directory: current/
    user: nobody
    php: [sh, -d, a=b c]
    env: {APP_ENV: production, DEBUG: no, PORT: 010, EMPTY: ""}
    share_opcache: false
    follow_symlink: true
    boot_timeout: 2m
    template_timeout: 10
    pools:
      main:
)");
    const auto& shop = config.apps.at(0);
    CHECK(config.socket == root + "/run/drover.sock");
    CHECK(config.state_directory == "/var/lib/drover");
    CHECK(config.max_workers == 64);
    CHECK(shop.launch.directory == root + "/current");
    CHECK(shop.launch.user.name == "nobody");
    CHECK(shop.launch.php == Words{"sh", "-d", "a=b c"});
    CHECK(shop.launch.env == decltype(shop.launch.env){
                                 {"APP_ENV", "production"}, {"DEBUG", "no"}, {"PORT", "010"}, {"EMPTY", ""}});
    CHECK(!shop.launch.share_opcache);
    CHECK(shop.follow_symlink);
    CHECK(shop.boot_timeout == 120);
    CHECK(shop.template_timeout == 10);
}

TEST_CASE_FIXTURE(ConfigFiles, "config: the user is artisan's owner, with a warning for root") {
    const auto loaded = load("apps: {shop: {directory: ., php: sh, pools: {main: {}}}}");
    CHECK(!loaded.problems.has_errors());
    CHECK(loaded.config.apps.at(0).launch.user.uid == geteuid());
    CHECK((problems(loaded).find("will run as root") != std::string::npos) == (geteuid() == 0));
}

TEST_CASE_FIXTURE(ConfigFiles, "config: with no file, an app gets one default pool") {
    const auto config = load_default(root).config;
    CHECK(config.apps.at(0).launch.directory == root);
    CHECK(config.apps.at(0).pools == std::vector{Pool{"default"}});
}

TEST_CASE_FIXTURE(ConfigFiles, "config: pools start from defaults") {
    const auto pools = good(app("pools: {a: {}, b: {tries: 1}}, defaults: {tries: 3}")).apps.at(0).pools;
    CHECK(pools.at(0).work.tries == 3);
    CHECK(pools.at(1).work.tries == 1);

    SUBCASE("and only the finished pool needs min_workers below max_workers") {
        const auto config = good(app("defaults: {min_workers: 20}, pools: {a: {max_workers: 30}}"));
        CHECK(config.apps.at(0).pools.at(0).min_workers == 20);
        refuses(app("defaults: {min_workers: 20}, pools: {a: {}}"),
                "apps.shop.pools.a: min_workers (20) is above max_workers (10)");
    }
}

TEST_CASE_FIXTURE(ConfigFiles, "config: a key may use another letter case or separator") {
    for (const std::string key : {"maxWorkers", "max-workers", "MAX_WORKERS", "max workers"})
        CHECK(good_pool(key + ": 7").max_workers == 7);
    refuses(pool("max_workers: 1, maxWorkers: 2"), "maxWorkers: duplicate key");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: every problem is reported at once, with file, line, key and fix") {
    const auto loaded = load(R"(apps:
  shop:
    directory: gone
    user: no-such-user
    php: sh
    tries: 3
    pools:
      main:
        max_wrokers: 3
        force:

        nice: 1
        nice: 2
        min_workers: 5
        max_workers: 2
  blog: {user: nobody, php: sh}
)");
    CHECK(problems(loaded) ==
          "drover.yaml:3: apps.shop.directory: cannot open gone: No such file or directory; point it at the "
          "app's root\n"
          "drover.yaml:4: apps.shop.user: this host has no user `no-such-user`; create it, or remove the key "
          "to run as artisan's owner\n"
          "drover.yaml:6: apps.shop.tries: unknown key here; it belongs to a pool, under `pools`, or in "
          "`defaults`\n"
          "drover.yaml:9: apps.shop.pools.main.max_wrokers: unknown key; did you mean `max_workers`?\n"
          "drover.yaml:10: apps.shop.pools.main.force: has no value; expected true or false\n"
          "drover.yaml:13: apps.shop.pools.main.nice: duplicate key, first set on line 12; remove one\n"
          "drover.yaml:14: apps.shop.pools.main.min_workers: min_workers (5) is above max_workers (2); lower "
          "min_workers, or raise max_workers\n"
          "drover.yaml:16: apps.blog: has no `directory`; add the path that holds artisan\n"
          "drover.yaml:16: apps.blog: defines no pool; add one, as in `pools: {main: {queues: [default]}}`, "
          "or `schedule: true`");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: bad pools") {
    const char* cases[][2] = {
        {"queue: high", "did you mean `queues`?"},
        {"numprocs: 2", "did you mean `workers`?"},
        {"zzzzzzzz: 2", "the keys here are connection, "},
        {"max_workers: many", "expected a whole number from 1 to 10000, not `many`"},
        {"max_workers: 0", "from 1 to 10000"},
        {"max_workers: 10001", "from 1 to 10000"},
        {"workers: -1", "from 0 to 10000"},
        {"workers: 4294967297", "from 0 to 10000"},
        {"workers: 2, max_workers: 3", "keep one or the other"},
        {"min_workers: 11", "min_workers (11) is above max_workers (10)"},
        {"tries: [1]", "not a list"},
        {"memory: {a: 1}", "not a map"},
        {"memory: lots", "expected a size such as"},
        {"sleep: .nan", "expected a duration such as"},
        {"connection: null", "has no value"},
        {"connection: ~", "has no value"},
        {"connection: --daemon", "options go in `args`"},
        {"force: maybe", "true or false"},
        {"balance: false", "expected auto, simple or priority"},
        {"timeout: 500ms", "whole seconds"},
        {"backoff: [1, soon]", "not `soon`"},
        {"nice: 20", "from -20 to 19"},
        {"args: [--tries=3]", "set the pool's `tries` instead"},
        {"args: --name=\"a\"", "its quotes have no effect"},
        {"queues: []", "lists no queue"},
        {"queues: 'a,,b'", "1 to 200 printable"},
        {"queues: [a, a]", "listed twice"},
        {"queues: [{weight: 2}]", "has no name"},
        {"queues: [{name: 'a,b'}]", "names several queues"},
        {"queues: [{name: a, weight: 0}]", "from 1 to 1000"},
        {"queues: [{name: a, min_workers: 3, max_workers: 2}]", "above this queue's max_workers"},
        {"queues: [{name: a, min_workers: 6}, {name: b, min_workers: 6}]", "add up to 12"},
        {"balance: priority, queues: [{name: a, weight: 2}]", "each worker serves every queue"}};
    for (const auto& [keys, expected] : cases)
        refuses(pool(keys), expected);
}

TEST_CASE_FIXTURE(ConfigFiles, "config: bad apps and hosts") {
    write("empty/file", "");
    refuses("apps: {a: {directory: empty}}", "cannot find artisan in empty");
    refuses("apps: {a: {directory: artisan}}", "artisan is a file");
    refuses("apps: {a: {php: no-such-php}}", "apps.a.php: cannot find the program `no-such-php`");
    refuses("apps: {a: {php: []}}", "cannot find the program");
    refuses("apps: {a/b: {}}", "rename it");
    refuses("apps: [a]", "expected a map");
    refuses("pools: {}", "it belongs to an app");
    refuses("max_workers: 10001", "from 1 to 10000");
    refuses("socket: /" + std::string(200, 'x'), "shorten it");
    for (const char* text : {"", "# nothing\n", "apps:\n"})
        refuses(text, "drover.yaml:1: apps: no app and no pool");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: doubtful settings warn, and still load") {
    for (const auto& text : {pool("kill_memory: 64"), "max_workers: 2\n" + pool("workers: 3")}) {
        const auto loaded = load(text);
        CHECK(!loaded.problems.has_errors());
        CHECK(problems(loaded).find("warning: ") != std::string::npos);
    }
}

TEST_CASE_FIXTURE(ConfigFiles, "config: a bad env is refused without quoting its value") {
    for (const std::string env :
         {"KEY=hunter2", "[KEY=hunter2]", "{KEY=hunter2}", "{KEY=hunter2, KEY=hunter2}", "{KEY: [hunter2]}",
          "{KEY: {hunter2: 1}}", "{KEY: hunter2, KEY: hunter2}", "{KEY: *hunter2 }", "{KEY: &hunter2 }",
          "{KEY: !hunter2 }", "{KEY: \"hunter2}", "{KEY: \"hunter2\\q\"}", "{KEY: \"hunter2\\0\"}"}) {
        const auto loaded = load(app("pools: {main: {}}, env: " + env));
        INFO(env, " gave ", problems(loaded));
        CHECK(loaded.problems.has_errors());
        CHECK(problems(loaded).find("hunter2") == std::string::npos);
    }
}

TEST_CASE_FIXTURE(ConfigFiles, "config: an env value of null needs quotes, as Laravel tells it from empty") {
    refuses(app("pools: {main: {}}, env: {BROADCAST_DRIVER: null}"), "BROADCAST_DRIVER: has no value");
    CHECK(good(app("pools: {main: {}}, env: {A: 'null'}")).apps.at(0).launch.env.at("A") == "null");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: patterns and poll") {
    CHECK(good_pool("queues: [{name: 'tenant-*', max_workers: 2}]").queues.at(0).is_pattern());
    CHECK(good_pool("poll: 250ms").poll == 0.25);
    refuses(pool("poll: 0"), "expected 10ms to 1h");
    refuses(pool("queues: [{name: 't-*', min_workers: 1}]"), "cannot have min_workers");
    refuses(pool("queues: ['t-*'], balance: priority"), "needs `balance: auto`");
}

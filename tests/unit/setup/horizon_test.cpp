// Horizon's supervisors as pools. What PHP does with the config before that is tested end to end.

#include "config/files.hpp"
#include "setup/import/horizon.hpp"

using namespace drover;

namespace {

class Horizon : public test::ConfigFiles {
public:
    config::Pool pool_for(Json options, const Json& waits = Json::object()) {
        options.emplace("connection", "redis");
        setup::Draft draft;
        auto& app = draft.root.map("apps").map("shop");
        app.set("directory", root);
        app.set("user", "nobody");
        app.set("php", "sh");
        const Json supervisor{{"name", "one"}, {"options", options}, {"inherits_queues", false}};
        setup::add_supervisors(Json::array({supervisor}), waits, app.map("pools"), draft);
        notes_ = join(draft.notes(), "\n");
        return good(draft.yaml()).apps.at(0).pools.at(0);
    }

    /// As `balance least..most`.
    std::string size(const char* balance, const char* least, const char* most) {
        const auto pool = pool_for(
            {{"queue", "a,b,c"}, {"balance", balance}, {"minProcesses", least}, {"maxProcesses", most}});
        return config::name_of(pool.balance) +
               (" " + std::to_string(pool.min_workers) + ".." + std::to_string(pool.max_workers));
    }

    [[nodiscard]] bool noted(const std::string& part) const { return notes_.find(part) != std::string::npos; }

private:
    std::string notes_;
};

} // namespace

TEST_CASE_FIXTURE(Horizon, "import horizon: each option has its key") {
    CHECK(pool_for({{"queue", "high,low"},
                    {"balance", "auto"},
                    {"maxProcesses", "10"},
                    {"maxTries", "3"},
                    {"timeout", "300"},
                    {"backoff", "1,5,30"},
                    {"sleep", "1"},
                    {"rest", "0.5"},
                    {"memory", "256"},
                    {"maxJobs", "500"},
                    {"maxTime", "3600"},
                    {"force", "1"},
                    {"nice", "5"},
                    {"workersName", "mail"}}) ==
          config::Pool{.name = "one",
                       .queues = {{.name = "high", .min_workers = 1}, {.name = "low", .min_workers = 1}},
                       .min_workers = 2,
                       .max_workers = 10,
                       .max_jobs = 500,
                       .max_time = 3600,
                       .memory = 256 * megabyte,
                       .max_wait = 60,
                       .work = {.connection = "redis",
                                .timeout = 300,
                                .tries = 3,
                                .backoff = "1,5,30",
                                .sleep = 1,
                                .rest = 0.5,
                                .force = true,
                                .nice = 5,
                                .args = {"--name=mail"}}});
}

TEST_CASE_FIXTURE(Horizon, "import horizon: minProcesses counts for each queue, unless balancing is off") {
    CHECK(size("auto", "2", "10") == "auto 6..10");
    const auto pool =
        pool_for({{"queue", "a,b"}, {"balance", "auto"}, {"minProcesses", "2"}, {"maxProcesses", "9"}});
    CHECK(pool.queues ==
          std::vector<config::Queue>{{.name = "a", .min_workers = 2}, {.name = "b", .min_workers = 2}});
    CHECK(size("auto", "5", "10") == "auto 10..10");
    CHECK(size("auto", "1", "1") == "auto 3..3");
    CHECK(size("simple", "1", "9") == "simple 9..9");
    for (const char* off : {"", "false", "off"})
        CHECK(size(off, "2", "10") == "priority 2..10");
    CHECK_FALSE(noted("as off"));
    CHECK(size("Auto", "2", "10") == "priority 2..10");
    CHECK(noted("treats the balance `Auto` as off"));
    CHECK(size("auto", "1", "0") == "auto 0..0");
    CHECK_THROWS_WITH(
        size("auto", "1", "ten"),
        "config/horizon.php: one: maxProcesses is `ten`; expected a whole number from 0 to 10000");
}

TEST_CASE_FIXTURE(Horizon, "import horizon: surprises are kept, and noted") {
    CHECK(pool_for(Json::object()).work.tries == 0);
    CHECK(noted("retried a failing job for ever"));
    CHECK(pool_for({{"force", "false"}}).work.force);
    CHECK(noted("takes the string 'false' for true"));
    CHECK_FALSE(pool_for({{"force", ""}}).work.force);
    CHECK(pool_for({{"queue", "a, b,a"}}).queues == std::vector<config::Queue>{{"a"}, {"b"}});
    CHECK(noted("never served that queue"));
    pool_for({{"balanceCooldown", "3"}, {"colour", "red"}});
    CHECK(noted("balanceCooldown"));
    CHECK(noted("`colour` is left out"));
}

TEST_CASE_FIXTURE(Horizon, "import horizon: a pool that loses its only queue says what it serves") {
    CHECK(pool_for({{"queue", "tenant-*"}}).queues.empty());
    CHECK(noted("serves its connection's default queue"));
    pool_for({{"queue", "tenant-*,mail"}});
    CHECK_FALSE(noted("default queue"));
}

TEST_CASE_FIXTURE(Horizon, "import horizon: notes name settings, not flags") {
    pool_for({{"maxTries", ""}, {"maxJobs", "many"}});
    CHECK(noted("`tries` (null or empty) is left out"));
    CHECK(noted("`maxJobs` (many) is left out"));
    CHECK_FALSE(noted("--"));
}

TEST_CASE_FIXTURE(Horizon, "import horizon: waits become max_wait") {
    CHECK(pool_for({{"queue", "a"}}, {{"redis:a", "60"}}).max_wait == 60);
    CHECK(noted("became `max_wait`"));
    CHECK(pool_for({{"queue", "a,b"}}, {{"redis:a,b", "30"}}).max_wait == 30);
    CHECK_FALSE(noted("left out"));

    const auto pool = pool_for(
        {{"queue", "a,{b},c,d"}},
        {{"redis:a", "5"}, {"redis:{b}", "90"}, {"redis:c", "0"}, {"redis:d", "soon"}, {"other:a", "1"}});
    CHECK(pool.max_wait == 0);
    CHECK(pool.queues == std::vector<config::Queue>{{.name = "a", .max_wait = 5},
                                                    {.name = "{b}", .max_wait = 90},
                                                    {"c"},
                                                    {.name = "d", .max_wait = 60}});
    CHECK(noted("`other:a` is left out"));
    CHECK(noted("`redis:d` is left out"));
    CHECK_FALSE(noted("redis:c"));
}

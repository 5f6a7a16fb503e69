// Horizon's supervisors as pools. What PHP does with the config before that is tested end to end.

#include "config_files.hpp"
#include "setup/horizon.hpp"

using namespace drover;

namespace {

class Horizon : public test::ConfigFiles {
public:
    config::Pool pool_for(Json options) {
        options.emplace("connection", "redis");
        setup::Draft draft;
        auto& app = draft.root.map("apps").map("shop");
        app.set("directory", root);
        app.set("user", "nobody");
        app.set("php", "sh");
        const Json supervisor{{"name", "one"}, {"options", options}, {"inherits_queues", false}};
        setup::add_supervisors(Json::array({supervisor}), app.map("pools"), draft);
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
                    {"workersName", "mail"}}) == config::Pool{.name = "one",
                                                              .queues = {{"high"}, {"low"}},
                                                              .min_workers = 2,
                                                              .max_workers = 10,
                                                              .max_jobs = 500,
                                                              .max_time = 3600,
                                                              .memory = 256 * megabyte,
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
    CHECK(size("auto", "5", "10") == "auto 10..10");
    CHECK(size("auto", "1", "1") == "auto 3..3");
    CHECK(size("simple", "1", "9") == "simple 9..9");
    for (const char* off : {"", "false", "off"})
        CHECK(size(off, "2", "10") == "priority 2..10");
    CHECK_FALSE(noted("for off"));
    CHECK(size("Auto", "2", "10") == "priority 2..10");
    CHECK(noted("takes the balance `Auto` for off"));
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

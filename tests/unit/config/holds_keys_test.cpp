#include "config/files.hpp"

using namespace drover;
using namespace drover::test;

namespace {

struct HoldKeys : ConfigFiles {
    static std::string with(const std::string& keys) { return app("pools: {main: {}}, " + keys); }
    [[nodiscard]] config::App good_app(const std::string& keys) const { return good(with(keys)).apps.at(0); }
};

} // namespace

TEST_CASE_FIXTURE(HoldKeys, "holds: a rate is read in each way that it is written") {
    const std::map<std::string, config::Rate> rates{{"10/s", {10, 1}},          {"600/m", {600, 60}},
                                                    {"'600 / min'", {600, 60}}, {"5/Hour", {5, 3600}},
                                                    {"1/5s", {1, 5}},           {"2/500ms", {2, 0.5}}};
    for (const auto& entry : rates) {
        CHECK(good_app("jobs: {A: {rate: " + entry.first + "}}").jobs.at(0).rate == entry.second);
        CHECK(good_pool("balance: priority, queues: [{name: a, rate: " + entry.first + "}]")
                  .queues.at(0)
                  .rate == entry.second);
    }
    for (const char* bad : {"10", "10/", "/s", "1.5/s", "10/5", "ten/s", "1/s/s"})
        refuses(with(std::string("jobs: {A: {rate: ") + bad + "}}"), "as in 10/s");
    refuses(with("jobs: {A: {rate: 0/s}}"), "use `drover pause`");
    refuses(with("jobs: {A: {rate: 1000000/h}}"), "use a shorter time");
    refuses(with("jobs: {A: {rate: 1/2d}}"), "from 100ms to 1d");
    refuses(pool("rate: 1/s"), "it belongs to a queue");
}

TEST_CASE_FIXTURE(HoldKeys, "holds: a class is read in each way that it is written") {
    for (const char* name : {R"(App\Jobs\A)", R"(\App\Jobs\A)", R"("App\\Jobs\\A")", R"(App\\Jobs\\A)",
                             R"('App\Jobs\A::class')"})
        CHECK(good_app(std::string("jobs: {") + name + ": {max_running: 2}}").jobs.at(0).pattern ==
              R"(App\Jobs\A)");
    refuses(with(R"(jobs: {App\A: {}, \App\A: {}})"), "listed twice");
    refuses(with("jobs: {A: 5}"), "expected a map");
    refuses(with("jobs: {A: {max_workers: 5}}"), "did you mean `max_running`?");
    CHECK(problems(load(with("jobs: {App/Jobs/A: {}}"))).find("with backslashes") != std::string::npos);
}

TEST_CASE_FIXTURE(HoldKeys,
                  "holds: the breaker is off unless asked for, and a class's starts from the app's") {
    CHECK_FALSE(good(pool("")).apps.at(0).breaker.enabled);
    CHECK(good_app("breaker: true").breaker == config::Breaker{true, 10, 1, 30});
    CHECK(good_app("breaker: {retry: 1m}").breaker == config::Breaker{true, 10, 60, 60});
    const auto jobs =
        good_app("breaker: {failures: 3}, jobs: {A: {breaker: false}, B: {breaker: {retry: 5s}}, C: {}}")
            .jobs;
    CHECK(jobs.at(0).breaker == config::Breaker{false, 3, 1, 30});
    CHECK(jobs.at(1).breaker == config::Breaker{true, 3, 5, 30});
    CHECK_FALSE(jobs.at(2).breaker.has_value());
    refuses(with("breaker: {retry: 10s, max_retry: 5s}"), "below retry");
    refuses(with("breaker: {retry: 0}"), "would hold nothing back");
}

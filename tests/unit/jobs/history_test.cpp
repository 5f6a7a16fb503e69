#include <filesystem>
#include <random>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "base/text.hpp"
#include "jobs/history/figures.hpp"
#include "jobs/history/file.hpp"
#include "jobs/history/search.hpp"
#include "os/random.hpp"

using namespace drover;

namespace {

constexpr Seconds history_epoch = 1.9e9;

struct HistoryOnDisk {
    std::string directory =
        (std::filesystem::temp_directory_path() / ("drover-" + os::random_token())).string();
    std::string path = directory + "/history.sqlite";
    jobs::HistoryFile file{path};
    jobs::Commit commit{.now = 100'000, .unix_time = history_epoch};
    jobs::Batch loaded;

    HistoryOnDisk() = default;
    HistoryOnDisk(const HistoryOnDisk&) = delete;
    HistoryOnDisk& operator=(const HistoryOnDisk&) = delete;
    ~HistoryOnDisk() { std::filesystem::remove_all(directory); }

    void write(const jobs::Batch& batch) { REQUIRE(file.write(batch, commit, loaded).problem == ""); }
    [[nodiscard]] Json search(const jobs::Query& query) const {
        return jobs::search_history(path, "shop", query, 0);
    }
    [[nodiscard]] long total() const { return search({.count_by = "class"})["total"]; }

    /// Saves the figures as one master, and loads them as the next.
    void pass_on(telemetry::Statistics& from, telemetry::Statistics& to, Seconds later_now,
                 Seconds later_unix_time) {
        jobs::Batch batch;
        for (const auto& line : split(jobs::SavedFigures(from).take_changes(commit.now), '\n')) {
            if (line.starts_with(static_cast<char>(jobs::LineKind::slot)))
                batch.slots.push_back(jobs::value_in<jobs::StoredSlot>(line));
        }
        write(batch);
        commit = {.now = later_now, .unix_time = later_unix_time, .loads = true};
        write({});
        for (const auto& slot : loaded.slots)
            jobs::SavedFigures(to).load(slot);
    }
};

jobs::Attempt attempt_at(Seconds time, const std::string& id) {
    return {{id, "App\\Jobs\\Mail", "default", "order:" + id, "", time}, "shop"};
}

} // namespace

TEST_CASE_FIXTURE(HistoryOnDisk,
                  "history file: a search gives, page by page, what a look at every attempt gives") {
    std::mt19937 random(15); // NOLINT(cert-msc51-cpp)
    const auto pick = [&](const std::vector<std::string>& choices) {
        return choices.at(random() % choices.size());
    };
    commit.settings.keep = 3000; // so that a part covers 30 s
    std::vector<jobs::Attempt> all;
    for (int i = 0; i < 1500; ++i) {
        // Ends are reported a little out of order.
        const Seconds time = history_epoch - 1500 + i + 0.001 * i - static_cast<Seconds>(random() % 4);
        all.push_back(
            {{fmt::format("{}-same-ending-here", random() % 500), pick({"A\\Mail", "A\\MailAll", "B", "é"}),
              pick({"high", "low", ""}), pick({"", "order:7", "order:70\nbilling", "order:7\norder:70"}),
              pick({"", "", "Timeout"}), time},
             pick({"shop", "shop", "blog"})});
    }
    write({.attempts = all});
    std::ranges::sort(all, std::greater(), &jobs::Attempt::time);
    for (int round = 0; round < 60; ++round) {
        auto query = jobs::Query::of({{"ids", pick({"", "", "", "7-same-ending-here"})},
                                      {"class", pick({"", "", "A\\Mail", "A\\*", "*All", "é", "*"})},
                                      {"queue", pick({"", "", "high", "l*"})},
                                      {"tag", pick({"", "", "order:7", "order:*", "*:70"})},
                                      {"error", pick({"", "", "TIME"})},
                                      {"since", pick({"", "1899999000"})},
                                      {"until", pick({"", "1899999700"})},
                                      {"limit", pick({"7", "100"})}});
        std::vector<std::string> expected;
        for (const auto& attempt : all) {
            if (attempt.app == "shop" && query.picks(attempt))
                expected.push_back(attempt.id);
        }
        std::vector<std::string> ids;
        for (bool has_more = true; has_more;) {
            const Json page = search(query);
            for (const Json& job : page["jobs"]) {
                ids.push_back(job["id"]);
                query.before = job["cursor"].get<std::int64_t>();
            }
            has_more = page["more"];
        }
        REQUIRE(ids == expected);
    }
}

TEST_CASE_FIXTURE(HistoryOnDisk, "history file: attempts that end in one microsecond are all kept") {
    write({.attempts = {attempt_at(history_epoch, "a"), attempt_at(history_epoch, "b")}});
    CHECK(total() == 2);
    CHECK(search({.tag = "order:b"})["jobs"].size() == 1);
}

TEST_CASE_FIXTURE(HistoryOnDisk, "history file: old attempts go, by `keep` and by `max_size`") {
    commit.settings.max_size = 2 * megabyte;
    const auto bytes_on_disk = [&] {
        Bytes bytes = 0;
        for (const auto& entry : std::filesystem::directory_iterator(directory))
            bytes += static_cast<Bytes>(entry.file_size());
        return bytes;
    };
    for (int round = 0; round < 100; ++round) {
        jobs::Batch batch;
        for (int i = 0; i < 200; ++i)
            batch.attempts.push_back(
                attempt_at(history_epoch + round + i / 200.0, std::to_string(200 * round + i)));
        write(batch);
        REQUIRE(bytes_on_disk() <= commit.settings.max_size);
    }
    CHECK(total() > 5000);
    CHECK(search({.id = "19999"})["jobs"].size() == 1);
    CHECK(search({.id = "0"})["jobs"].empty());

    commit.settings.max_size = megabyte;
    write({});
    write({});
    CHECK(bytes_on_disk() <= megabyte);
    commit.unix_time += 100 + commit.settings.keep;
    write({});
    CHECK(total() == 0);
}

TEST_CASE_FIXTURE(HistoryOnDisk,
                  "history file: figures keep their age across a reboot, and are added to the new ones") {
    telemetry::Statistics before;
    before.count({.app = "shop", .name = "Old", .ended = commit.now - 7200});
    before.count({.app = "shop", .name = "New", .ended = commit.now - 10});
    Seconds now = commit.now + 60;
    SUBCASE("a restart") {}
    SUBCASE("a reboot") {
        now = 20;
    }
    telemetry::Statistics after;
    after.count({.app = "shop", .name = "New", .ended = now});
    pass_on(before, after, now, history_epoch + 60);
    CHECK(after.outcomes_of("shop", 0, now).total() == 2);
    CHECK(after.outcomes_of("shop", 2, now).total() == 3);

    telemetry::Statistics next_day;
    pass_on(after, next_day, 500, history_epoch + 23 * 3600);
    CHECK(next_day.outcomes_of("shop", 1, 500).total() == 0);
    CHECK(next_day.outcomes_of("shop", 2, 500).total() == 2);
}

// Real jobs through random faults. DROVER_CHAOS_JOBS sets the length, and DROVER_CHAOS_SEED the order of
// faults.

#include <csignal>
#include <random>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "support/holds.hpp"

using namespace e2e;

namespace {

constexpr double retry_after = 4;
constexpr long batch = 500;
constexpr long unwanted_in_batch = 20;

struct Outage {
    double from;
    double to;
};

/// One `drover jobs delete`, of the unwanted jobs of one batch.
struct Deletion {
    std::optional<long> count; ///< Empty if a fault interrupted it.
    double restored_at = 0;
};

struct Chaos : Site {
    std::mt19937 random{static_cast<unsigned>(std::stoul(variable("DROVER_CHAOS_SEED", "1")))};
    std::map<int, double> killed_at;
    std::vector<Outage> redis_outages;
    std::vector<Outage> master_outages;
    std::map<std::string, int> faults;
    std::map<std::string, Deletion> deletions; ///< By the start of the jobs' ids.
    std::set<std::string> restored_files;
    long dispatched = 0;
    bool class_is_paused = false;

    Chaos() : Site({"--appendonly", "yes", "--appendfsync", "always"}) {
        dotenv["RETRY_AFTER"] = fmt::format("{}", retry_after);
        app_keys = R"(jobs: {App\Jobs\TaggedTask: {rate: 100/s, max_running: 3}})";
    }

    static std::string pools(unsigned most) {
        return fmt::format("main: {{queues: [a, b], min_workers: 1, max_workers: {}, tries: 0, max_crashes: "
                           "0, max_jobs: 2000, sleep: 500ms}}",
                           most);
    }

    long waiting() {
        Json seen = pool();
        return seen["depth"] == "pending" || seen["depth"] == "unknown"
                   ? batch
                   : seen["queues"][0]["waiting"].get<long>() + seen["queues"][1]["waiting"].get<long>();
    }

    void add_batch(long number) {
        // The first request after an outage finds its connection dead.
        AWAIT(ask_app({{"queue", "a"}}).contains("result"));
        const bool with_long_job = number % 8 == 0;
        if (with_long_job)
            dispatch({{"id", fmt::format("long{}", number)},
                      {"queue", "b"},
                      {"do", "sleep"},
                      {"with", 1.5 * retry_after}});
        dispatch({{"id", fmt::format("slow{}", number)},
                  {"kind", "Tagged"},
                  {"queue", "b"},
                  {"count", 20},
                  {"do", "sleep"},
                  {"with", 0.05}});
        dispatch(charges(fmt::format("charge{}", number), 100, {{"queue", "a"}}));
        dispatch({{"id", fmt::format("quick{}", number)},
                  {"queue", "a"},
                  {"count", batch - unwanted_in_batch - (with_long_job ? 121 : 120)}});
        // They come due at about the time of their delete, so that it races the workers.
        dispatch({{"id", fmt::format("unwanted{}", number)},
                  {"queue", "a"},
                  {"count", unwanted_in_batch},
                  {"delay", 1}});
        dispatched += batch;
    }

    void strike_during_delete(long number, unsigned kind, bool master_may_die) {
        const auto prefix = fmt::format("unwanted{}-", number);
        const auto deleting = begin({"jobs", "delete", "--all", "--search", prefix, "--yes", "--json"});
        usleep(static_cast<useconds_t>(random() % 400'000));
        strike(kind, master_may_die);
        Deletion& deletion = deletions[prefix];
        if (deleting->wait() == 0)
            deletion.count = Json::parse(deleting->text()).at("count");
        // Only a kill of Redis or of the master, or an upgrade, may interrupt it.
        const bool may_be_interrupted = kind == 0 || (master_may_die && (kind == 1 || kind == 4));
        REQUIRE_MESSAGE((deletion.count || may_be_interrupted), deleting->text());
        ++faults[deletion.count ? "deletes" : "interrupted deletes"];
    }

    void await_empty_queues() {
        REQUIRE(eventually([&] { return redis.command({"DBSIZE"}) == "0"; }, 120));
    }

    /// Every job has to run in the end, so one that a delete has removed without saving it counts as lost.
    void restore_deleted_jobs() {
        for (auto& [prefix, deletion] : deletions) {
            if (deletion.restored_at == 0)
                deletion.restored_at = os::now();
        }
        for (const auto& file : os::match_files(root, "run/state/deleted/*")) {
            // A master that is killed at the start of a delete can leave a file without jobs.
            if (count_in(os::read_if_there(file), "\n") > 1 && restored_files.insert(file).second)
                must({"jobs", "restore", file});
        }
    }

    /// A restore pushes the jobs of an interrupted delete again, even if they may have run.
    [[nodiscard]] bool is_in_doubt(const std::string& id) const {
        const auto deletion = deletions.find(id.substr(0, id.find('-') + 1));
        return deletion != deletions.end() && !deletion->second.count;
    }

    [[nodiscard]] long attempts_in_history() const {
        const auto counted =
            must({"jobs", "count", "--state", "ended", "--class", "App\\Jobs\\*Task", "--json"});
        return Json::parse(counted).at("total");
    }

    void kill_worker() {
        const auto workers = processes("queue:work");
        if (workers.empty())
            return;
        const int pid = *std::next(workers.begin(), static_cast<long>(random() % workers.size()));
        kill(pid, SIGKILL);
        killed_at.emplace(pid, os::now());
        ++faults["worker kills"];
    }

    void restart_master() {
        const double from = os::now();
        master->signal(SIGKILL);
        master->wait();
        start_master();
        master_outages.push_back({from, os::now()});
        ++faults["master kills"];
    }

    void restart_redis() {
        const double from = os::now();
        redis.kill();
        redis.start();
        AWAIT(pool()["depth"] == "tracking");
        redis_outages.push_back({from, os::now()});
        ++faults["Redis kills"];
    }

    void set_class_paused(bool paused) {
        must({paused ? "pause" : "resume", "--class", charge_class});
        faults["holds"] += paused && !class_is_paused ? 1 : 0;
        class_is_paused = paused;
    }

    void strike(unsigned kind, bool master_may_die) {
        if (kind == 0) {
            restart_redis();
        } else if (kind == 1 && master_may_die) {
            restart_master();
        } else if (kind == 2) {
            master->signal(SIGUSR2);
            ++faults["deploys"];
        } else if (kind == 3) {
            configure(pools(3 + static_cast<unsigned>(random() % 6)));
            master->signal(SIGHUP);
            ++faults["reloads"];
        } else if (kind == 4 && master_may_die) {
            faults["upgrades"] += drover({"upgrade"}).status == 0 ? 1 : 0;
        } else {
            kill_worker();
        }
    }

    void run_until(long jobs, bool master_may_die) {
        // Dealt like cards, so that even a short run has every kind.
        for (std::vector<unsigned> kinds; dispatched < jobs; kinds.pop_back()) {
            if (kinds.empty())
                std::ranges::shuffle(kinds = {0, 1, 2, 3, 4, 5, 6, 7}, random);
            // Each fault meets jobs that are being set aside, or being taken again.
            set_class_paused(random() % 2 == 0);
            const long number = dispatched / batch;
            add_batch(number);
            if (number % 2 == 0)
                strike_during_delete(number, kinds.back(), master_may_die);
            else
                strike(kinds.back(), master_may_die);
            REQUIRE(eventually([&] { return waiting() < batch / 2; }, 120));
        }
    }

    /// The master's memory in kilobytes and its descriptors, once all work is done and the pool is at two
    /// workers.
    std::pair<long, long> settle() {
        set_class_paused(false);
        await_empty_queues();
        restore_deleted_jobs();
        await_empty_queues();
        must({"scale", "shop", "2"});
        must({"restart", "--wait-drained"});
        AWAIT(pids("idle").size() == 2 && pool()["workers"].size() == 2 && pool()["depth"] == "tracking");
        const std::pair held{figure_of(master->pid(), "RssAnon:"), descriptors_of(master->pid())};
        must({"reload"});
        return held;
    }
};

bool hits(const std::vector<Outage>& outages, double from, double to) {
    return std::ranges::any_of(outages,
                               [&](const Outage& outage) { return outage.from <= to && from <= outage.to; });
}

struct Run {
    int pid;
    double from;
    std::optional<double> to;
};

} // namespace

TEST_CASE_FIXTURE(Chaos, "chaos: no job is lost, and none starts again without a fault that hit it") {
    const long jobs = std::stol(variable("DROVER_CHAOS_JOBS", "8000"));
    start(pools(6));
    const double began = os::now();
    run_until(jobs / 2, true);
    // One master lives through the second half, so that a leak would add up. It first fills its bounded
    // buffers.
    run_until(jobs * 5 / 8, false);
    const auto [memory_before, descriptors_before] = settle();
    const long recorded_before = attempts_in_history();
    const auto starts_before = std::ssize(entries("start"));
    const int kills_before = faults["worker kills"];
    run_until(jobs, false);
    const auto [memory, descriptors] = settle();
    // While its master lives, the history has every attempt. A killed worker may not have written down its
    // start.
    const long recorded = attempts_in_history();
    const auto starts_since = std::ssize(entries("start")) - starts_before;
    CHECK(recorded - recorded_before >= starts_since);
    CHECK(recorded - recorded_before <= starts_since + faults["worker kills"] - kills_before);
    must({"stop"});
    CHECK(master->wait() == 0);
    CHECK(processes("queue:work").empty());
    CHECK(processes("template").empty());
    CHECK(descriptors <= descriptors_before + 1); // the test's own last question
    if (!is_sanitized())
        CHECK(memory < memory_before + 1024);

    std::map<std::string, std::vector<Run>> runs_of;
    for (const Json& entry : entries("")) {
        auto& runs = runs_of[entry["id"]];
        if (entry["event"] == "start")
            runs.push_back({entry["pid"], entry["at"]});
        else
            std::find_if(runs.rbegin(), runs.rend(), [&](const Run& run) {
                return run.pid == entry["pid"];
            })->to = entry["at"];
    }
    CHECK(std::ssize(runs_of) == dispatched);
    long deleted_jobs = 0;
    for (const auto& entry : deletions) {
        const Deletion& deletion = entry.second;
        INFO("the delete of ", entry.first);
        long ran_after_restore = 0;
        for (long i = 0; i < unwanted_in_batch; ++i)
            ran_after_restore +=
                runs_of.at(entry.first + std::to_string(i)).back().from > deletion.restored_at ? 1 : 0;
        CHECK(deletion.count.value_or(ran_after_restore) == ran_after_restore);
        deleted_jobs += ran_after_restore;
    }
    CHECK(deleted_jobs > 0);
    long repeats = 0;
    long overlaps = 0;
    for (const auto& entry : runs_of) {
        const auto& runs = entry.second;
        INFO("the job ", entry.first);
        REQUIRE(std::ranges::any_of(runs, [](const Run& run) { return run.to.has_value(); }));
        for (std::size_t i = 0; i + 1 < runs.size(); ++i, ++repeats) {
            const Run& run = runs[i];
            const double killed = killed_at.contains(run.pid) ? killed_at[run.pid] : 1e18;
            const double end = run.to.value_or(killed);
            // Laravel deletes the job just after its end is written down.
            const double deleted = end + 1;
            const bool unrenewed = hits(redis_outages, run.from, deleted) ||
                                   (end - run.from > retry_after - 1 && hits(master_outages, run.from, end));
            REQUIRE((killed <= deleted || unrenewed || is_in_doubt(entry.first)));
            overlaps += runs[i + 1].from < end ? 1 : 0;
            REQUIRE((runs[i + 1].from >= end || unrenewed));
        }
    }
    std::string struck;
    for (const auto& [kind, count] : faults)
        struck += fmt::format("{} {}, ", count, kind);
    fmt::print("FIGURES: {} jobs in {:.0f} s through {}none lost; {} started again, {} beside a running "
               "copy; {} deleted and restored; {} attempts in the history; master {} -> {} KB, {} -> {} "
               "descriptors\n",
               dispatched, os::now() - began, struck, repeats, overlaps, deleted_jobs, recorded,
               memory_before, memory, descriptors_before, descriptors);
}

#pragma once

#include <cstdio>
#include <map>
#include <set>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "base/json.hpp"
#include "support/redis.hpp"

#define AWAIT(...)                                                                                           \
    REQUIRE_MESSAGE(e2e::eventually([&]() -> bool { return __VA_ARGS__; }), "never true: " #__VA_ARGS__)
#define CHECK_HAS(text, part)                                                                                \
    CHECK_MESSAGE(e2e::contains(text, part), "no `", std::string(part), "` in: ", std::string(text))
/// The test command counts this line.
#define SKIP_UNLESS(condition, why)                                                                          \
    if (!(condition))                                                                                        \
    return static_cast<void>(std::puts("SKIPPED: " why))

#define NEEDS_ROOT() SKIP_UNLESS(geteuid() == 0, "only root can act as other users")
#define NEEDS_RELEASE() SKIP_UNLESS(!released_binary().empty(), "the released version could not be built")

namespace e2e {

using Jobs = std::vector<Json>;

/// Whether this run forks workers from a template. DROVER_TEST_START=plain says no.
bool forks();

/// Whether the master runs under ASan, which holds freed memory back.
bool is_sanitized();

std::string current_binary();
/// The last release, built from this repository's history. Empty if there is none.
std::string released_binary();

std::string vendor();

/// Whether this run's PHP has the extension, or this run's Laravel the class or interface.
bool php_has(const std::string& extension);
bool laravel_has(const std::string& file);

/// The Redis clients that this run can use.
Words redis_clients();

/// One host: a Redis, releases of tests/app, and a master. Everything is stopped and removed with it.
class Site {
public:
    explicit Site(const Words& redis_options = {}, const std::string& password = "");
    ~Site();
    Site(const Site&) = delete;
    Site& operator=(const Site&) = delete;

    const std::string root;
    Redis redis;
    std::map<std::string, std::string> dotenv; ///< For the next release, or the first.
    Json settings = Json::object();            ///< Likewise: Laravel's config, by dotted key.
    std::string app_keys;                      ///< More lines for the app, without indentation.
    std::string top_keys;
    std::string binary = current_binary(); ///< For masters and commands from here on.
    os::Command launch; ///< Variables, a user, an output, or words to put in front of `drover run`.

    /// Creates a release that runs `code` at each boot, and returns its directory.
    std::string release(const std::string& name, const std::string& code = "");
    /// Points `current` at a new release.
    std::string switch_to(const std::string& name, const std::string& code = "");
    /// Rewrites the current release, as `git pull` does.
    void edit_in_place(const std::string& name, const std::string& code = "");
    void write_dotenv(const std::string& directory);
    /// Writes the file for the app `shop`. `pools` is a YAML flow map without its braces.
    void configure(const std::string& pools);

    /// Configures, starts the master, and waits until every pool has its minimum of workers.
    void start(const std::string& pools);
    /// Waits only until it answers.
    void start_master();
    std::unique_ptr<Child> begin(const Words& words, const Account* user = nullptr) const;
    Result drover(const Words& words, const Account* user = nullptr) const;
    /// Requires success, and returns the output.
    std::string must(const Words& words) const;
    void artisan(const Words& words) const;
    /// Gives a command to a tmux server of this site's own, and returns the output.
    std::string tmux(Words words) const;

    [[nodiscard]] Json status() const;
    [[nodiscard]] Json app() const { return status().at("apps").at(0); }
    [[nodiscard]] Json pool(const std::string& name = "main") const;
    /// Null if the pool `main` has no such queue.
    [[nodiscard]] Json queue(const std::string& name = "default") const;
    /// The workers that serve, or with `state` those in it.
    [[nodiscard]] std::set<int> pids(const std::string& state = "",
                                     const std::string& pool_name = "main") const;
    [[nodiscard]] std::string problems() const { return pool().at("problems").dump(); }
    [[nodiscard]] std::string log() const;
    [[nodiscard]] bool logged(const std::string& part) const { return contains(log(), part); }

    /// Dispatches through the app; see its `remote` command. Returns the time at which that was done.
    double dispatch(const Json& request);
    /// The same without waiting, for a steady stream of jobs.
    void stream(const Json& request);
    /// Starts a job that runs until open(id), and returns its worker.
    int hold(const std::string& id, Json request = Json::object());
    void open(const std::string& gate) const { put(shared(gate), ""); }
    Json ask_app(const Json& request);
    /// Runs PHP statements in the app, in the namespace of its jobs, and gives what they return.
    Json php(const std::string& code);
    Json failed_jobs() { return ask_app({{"failed", true}}).at("result"); }

    /// The journal's entries for a job, or for all of a numbered batch; with no id, for all jobs.
    Jobs entries(const std::string& event, const std::string& id = "");
    Jobs starts(const std::string& id = "") { return entries("start", id); }
    long started(const std::string& id = "") { return std::ssize(starts(id)); }
    long ended(const std::string& id = "") { return std::ssize(entries("end", id)); }
    /// Waits for the job's end, requires that it ran once, and returns its result.
    Json finished(const std::string& id);
    /// Dispatches a job, and returns its start once it has finished.
    Json run_job(Json request = Json::object());
    /// The same for a job that runs PHP statements; gives what they return.
    Json run_php(const std::string& code) { return run_job({{"do", "php"}, {"with", code}})["result"]; }
    /// Waits until the first attempt at the job has run for this long.
    void await_age(const std::string& id, double seconds);
    /// The most jobs that ran at once.
    int most_at_once(const std::string& id = "");
    [[nodiscard]] std::string shared(const std::string& name) const { return root + "/shared/" + name; }

    /// Live processes that this test has started, directly or not, with `part` in their command line.
    static std::set<int> processes(const std::string& part);

    std::unique_ptr<Child> master;

private:
    void read_journal();
    void start_remote();

    std::unique_ptr<Child> remote_;
    os::Fd to_remote_;
    std::vector<std::unique_ptr<Child>> streams_;
    std::string earlier_logs_;
    Jobs journal_;
    long journal_read_ = 0;
    int last_job_ = 0;
    mutable std::set<std::string> commands_used_;
};

/// A figure from /proc/PID/status, such as `RssAnon:`.
long figure_of(int pid, const std::string& label);
long descriptors_of(int pid);
/// Whether a command has sent its request, and sleeps until the master answers.
bool awaits_answer(int pid);
double cpu_seconds_of(int pid);

} // namespace e2e

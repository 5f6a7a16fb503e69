#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/account.hpp"
#include "base/redis_address.hpp"
#include "base/units.hpp"
#include "config/program.hpp"

namespace drover::config {

/// The most workers that a queue, a pool or the host may be given.
constexpr int worker_limit = 10'000;

/// The most queues that a pool may name, and that patterns may find on one connection.
constexpr std::size_t queue_limit = 5'000;
constexpr std::size_t queue_name_limit = 200;

enum class Balance { automatic, simple, priority };

/// When the job of a dead worker comes back.
enum class HandBack { now, retry_after };

/// No stretch of `period` may hold more starts than `jobs`.
struct Rate {
    int jobs = 0; ///< 0: no bound.
    Seconds period = 0;

    bool operator==(const Rate&) const = default;
};

struct Queue {
    std::string name;
    int weight = 1;
    int min_workers = 0;
    int max_workers = worker_limit;
    int fleet_max_workers = 0; ///< 0: no bound.
    Seconds max_wait = 0;      ///< 0: the pool's.
    int max_backlog = 0;       ///< Likewise.
    Rate rate;

    [[nodiscard]] bool is_pattern() const { return name.find('*') != std::string::npos; }
    bool operator==(const Queue&) const = default;
};

/// What a worker is told once, as it starts. A change here needs new workers.
struct WorkOptions {
    std::string connection; ///< Empty: the app's default.
    Seconds timeout = 60;
    int tries = 1;
    std::string backoff = "0";
    Seconds sleep = 3;
    Seconds rest = 0;
    bool force = false;
    int nice = 0;
    int max_crashes = 5;
    bool reclaim_memory = true;
    std::vector<std::string> args;

    bool operator==(const WorkOptions&) const = default;
};

/// Zero turns a limit off.
struct Pool {
    std::string name;
    std::vector<Queue> queues; ///< Empty: the connection's default queue.
    Balance balance = Balance::automatic;
    int min_workers = 1;
    int max_workers = 10;
    Seconds idle_timeout = 30;
    int max_jobs = 0;
    Seconds max_time = 0;
    Bytes memory = 128 * megabyte;
    Bytes kill_memory = 0;
    Seconds stop_timeout = 0;
    Seconds kill_grace = 5;
    Seconds pop_timeout = 30;
    Seconds poll = 0; ///< 0: what suits the driver.
    Seconds max_wait = 0;
    int max_backlog = 0;
    int fleet_max_workers = 0;
    HandBack hand_back = HandBack::now;
    Seconds leftover_timeout = 10;
    WorkOptions work;

    bool operator==(const Pool&) const = default;
};

/// How an app's processes are started. A change here is a deploy.
struct Launch {
    std::string directory;
    Account user;
    std::vector<std::string> php{"php"};
    std::map<std::string, std::string> env;
    bool share_opcache = true;
    std::set<std::string> withheld; ///< The master's variables that are not inherited.

    bool operator==(const Launch&) const = default;
};

struct LogFile {
    std::string path;               ///< Empty: none.
    Bytes max_size = 50 * megabyte; ///< 0: never rotated.
    int keep = 10;

    bool operator==(const LogFile&) const = default;
};

enum class LogFormat { text, json };

struct Alerts {
    std::string webhook;
    std::vector<std::string> command;
    int min_failures = -1; ///< Below 0: not set.

    bool operator==(const Alerts&) const = default;
};

/// The ages past which they are deleted. 0: never.
struct Prune {
    Seconds failed = 0;
    Seconds batches = 0;

    bool operator==(const Prune&) const = default;
};

constexpr std::size_t least_token_length = 16;

struct Http {
    std::string address;
    int port = 0;      ///< 0: off.
    std::string token; ///< Empty: one that the master makes.
    std::string read_token;
    std::string metrics_token;
    std::vector<std::string> hosts;
    Account user; ///< For a root master.

    bool operator==(const Http&) const = default;
};

struct History {
    bool enabled = true;
    Seconds keep = 7 * 86'400;
    Bytes max_size = 1024 * megabyte;

    bool operator==(const History&) const = default;
};

struct Fleet {
    bool enabled = false;
    RedisAddress redis; ///< Without a host: the app's own.
    std::string host;   ///< How this host is shown. Empty: by its name.

    bool operator==(const Fleet&) const = default;
};

struct Breaker {
    bool enabled = false;
    int failures = 10; ///< Jobs of one class that fail in a row.
    Seconds retry = 1;
    Seconds max_retry = 30;

    bool operator==(const Breaker&) const = default;
};

/// One entry of an app's `jobs`.
struct JobRule {
    std::string pattern;
    Rate rate;
    int max_running = 0; ///< 0: no bound.
    std::optional<Breaker> breaker;

    bool operator==(const JobRule&) const = default;
};

struct Schedule {
    bool enabled = false;
    bool on_one_host = false; ///< Of its fleet.
    bool only_proves = false; ///< For `check --boot`, which must run no task.

    bool operator==(const Schedule&) const = default;
};

struct App {
    std::string name;
    Launch launch;
    bool follow_symlink = false;
    Seconds boot_timeout = 60;
    Seconds template_timeout = 300;
    std::vector<Pool> pools;
    std::vector<Program> programs;
    LogFile log;
    Alerts alerts;
    Prune prune;
    Fleet fleet;
    bool names_user = true; ///< Else `launch.user` was chosen by who owns the app.
    Breaker breaker;
    std::vector<JobRule> jobs;
    Schedule schedule;

    bool operator==(const App&) const = default;
};

/// For each `${X}`, the users whose apps or programs name it.
using VariableUsers = std::map<std::string, std::set<uid_t>>;

struct Config {
    std::string socket;          ///< Empty: the default for this user.
    std::string state_directory; ///< Likewise.
    int max_workers = worker_limit;
    std::vector<App> apps;
    std::vector<Program> programs; ///< Those outside any app.
    LogFormat log_format = LogFormat::text;
    LogFile log;
    Http http;
    Alerts alerts;
    History history;
    VariableUsers variables;

    bool operator==(const Config&) const = default;
};

inline const char* name_of(Balance balance) {
    switch (balance) {
    case Balance::automatic:
        return "auto";
    case Balance::simple:
        return "simple";
    case Balance::priority:
        return "priority";
    }
    return "";
}

} // namespace drover::config

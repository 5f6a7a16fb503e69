#include "setup/doctor/checklist.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.hpp"
#include "setup/doctor/redis_checks.hpp"
#include "setup/doctor/sqlite_checks.hpp"

namespace drover::setup {
namespace {

std::string abbreviated_list(std::vector<std::string> names) {
    constexpr long shown = 10;
    const long more = std::ssize(names) - shown;
    if (more <= 0)
        return join(names, ", ");
    names.resize(shown);
    return fmt::format("{} and {} more", join(names, ", "), more);
}

std::string timeout_of(const config::Pool& pool) {
    return pool.work.timeout > 0 ? fmt::format("timeout ({:.0f}s)", pool.work.timeout) : "timeout (none)";
}

bool takes_jobs(const ForeignCommand& process) {
    static const std::set<std::string> commands{"queue:work", "queue:listen", "horizon", "horizon:work"};
    return commands.contains(process.command);
}

std::string describe_process(const ForeignCommand& process) {
    return fmt::format("{} (pid {}, under {})", process.command, process.pid, process.parent);
}

class Checklist {
public:
    Checklist(const config::App& app, const Json& facts) : app_(app), facts_(facts) {}

    std::vector<Finding> findings;

    void check_boot() {
        if (facts_.contains("error"))
            add({"boot", Severity::error, "the app does not boot: " + facts_.value("error", ""),
                 "no worker can start, and the checks that need the app were not made",
                 fmt::format("as {}, run `php artisan` in {}, and fix the error that it shows",
                             app_.launch.user.name, app_.launch.directory)});
    }

    void check_php() {
        if (!facts_.value("pcntl", true))
            add({"pcntl", Severity::warning, "PHP lacks the pcntl functions",
                 "Laravel cannot time a job out, so Drover has to kill it, without its failed() hook; and "
                 "workers are not forked",
                 "install the pcntl extension, and take pcntl_* out of disable_functions in the command "
                 "line's php.ini"});
        if (!facts_.value("opcache", true) && app_.launch.share_opcache)
            add({"opcache", Severity::warning, "PHP has no opcache, or it is switched off",
                 "each worker compiles the app for itself, so it starts more slowly and takes several times "
                 "the memory",
                 "install the opcache extension and leave opcache.enable on; or set `share_opcache: false`"});
    }

    void check_storage() {
        if (const auto paths = facts_.value("unwritable", std::vector<std::string>()); !paths.empty())
            add({"storage", Severity::error,
                 fmt::format("{} cannot write to {}", app_.launch.user.name, abbreviated_list(paths)),
                 "a job that logs, caches or renders a view there fails",
                 fmt::format("give them to {} with chown -R, or set `user` to their owner",
                             app_.launch.user.name)});
    }

    void check_foreign_programs(const std::vector<ForeignCommand>& foreign,
                                const std::vector<ProgramCall>& programs) {
        std::vector<std::string> listed;
        for (const auto& each : foreign) {
            const auto is_same = [&](const ProgramCall& call) {
                return call.certain && call.command == each.command;
            };
            // If the app has pools, check_foreign_workers() reports the workers.
            if (std::ranges::any_of(programs, is_same) && (app_.pools.empty() || !takes_jobs(each)))
                listed.push_back(describe_process(each));
        }
        if (!listed.empty())
            add({"foreign-programs", Severity::warning,
                 "something else runs a program that the file has too: " + abbreviated_list(listed),
                 "it runs twice: two schedulers start each task twice, and two servers cannot share a port",
                 "stop it, and remove it from Supervisor, systemd or cron; or remove it from `programs`"});
    }

    void check_foreign_workers(const std::vector<ForeignCommand>& foreign) {
        std::vector<std::string> listed;
        for (const auto& each : foreign) {
            if (takes_jobs(each))
                listed.push_back(describe_process(each));
        }
        if (!listed.empty())
            add({"foreign-workers", Severity::warning,
                 "something else runs workers for this app: " + abbreviated_list(listed),
                 "they take jobs beyond max_workers, `drover restart` leaves them on old code, and their "
                 "long jobs can start twice",
                 "stop them, and remove them from Supervisor, Horizon, systemd or cron"});
    }

    void check_pools() {
        std::set<std::string> seen;
        for (const auto& pool : app_.pools) {
            for (const auto& name : members_of(pool)) {
                const Json& connection = facts_.at("connections").at(name);
                const bool is_new = seen.insert(name).second;
                if (is_new)
                    check_connection(name, connection);
                check_retry_after(pool, name, connection);
            }
            check_timeouts(pool);
            check_memory_limit(pool);
        }
        const std::string name = facts_.at("default_connection");
        if (!seen.contains(name) && !facts_.at("connections").at(name).value("keeps_jobs", true))
            add({"sync", Severity::warning,
                 fmt::format("the app's default connection, `{}`, keeps no queue", name),
                 "a job that names no connection never reaches a worker", "set QUEUE_CONNECTION in the app"});
    }

    void check_unserved(const std::vector<config::Pool>& pools, const std::vector<ProgramCall>& programs) {
        std::set<std::string> stores;
        for (const auto& [name, connection] : facts_.at("connections").items()) {
            const auto store = connection.value("store", "");
            if (!connection.contains("queues") || stores.contains(store))
                continue;
            stores.insert(store);
            std::vector<std::string> unserved;
            std::vector<std::string> doubtful;
            for (const Json& entry : connection.at("queues")) {
                const std::string queue = entry.at("name");
                const auto by_program = [&](bool certain) {
                    return std::ranges::find_if(programs, [&](const ProgramCall& call) {
                        return call.certain == certain && serves(call.as_pool, store, queue);
                    });
                };
                const auto serves_it = [&](const config::Pool& pool) { return serves(pool, store, queue); };
                if (std::ranges::any_of(pools, serves_it) || by_program(true) != programs.end())
                    continue;
                const auto jobs = count_of(entry.at("jobs"), "job");
                if (const auto call = by_program(false); call != programs.end())
                    doubtful.push_back(fmt::format("`{}` ({}, by {})", queue, jobs, call->program));
                else
                    unserved.push_back(fmt::format("`{}` ({})", queue, jobs));
            }
            if (!doubtful.empty())
                add({"unchecked", Severity::note,
                     fmt::format("on `{}`, only a program may serve {}", name, abbreviated_list(doubtful)),
                     "its command hides its app or its queues; if it serves others, those jobs wait for ever",
                     "check it by hand, or add each queue to a pool's `queues`"});
            if (!unserved.empty())
                add({"unserved-queue", Severity::error,
                     fmt::format("on `{}`, no pool serves {}", name, abbreviated_list(unserved)),
                     "those jobs wait for ever, unless another host serves them",
                     "add each queue to a pool's `queues`, or empty it with `php artisan queue:clear`"});
        }
    }

    void check_cache() {
        const Json& cache = facts_.at("cache");
        const auto store = fmt::format("the cache store `{}`", cache.value("name", ""));
        const char* restart_is_missed =
            "`php artisan queue:restart` never reaches the workers, so they stay on old code";
        if (cache.contains("error"))
            add({"cache", Severity::error,
                 fmt::format("{} cannot be read: {}", store, cache.value("error", "")),
                 "each worker reads the cache as it starts, so no worker can start",
                 "start or migrate it, or choose another with CACHE_STORE"});
        else if (!cache.value("shared", true))
            add({"cache", Severity::warning, store + " is not shared between processes",
                 restart_is_missed + std::string("; unique jobs and WithoutOverlapping lock nothing"),
                 "set CACHE_STORE (CACHE_DRIVER before Laravel 11) to redis, database or file"});
        else if (cache.value("in_release", false))
            add({"cache", Severity::warning, store + " keeps its files inside the release",
                 "after a deploy, " + std::string(restart_is_missed),
                 "share storage between releases, or deploy with `drover restart`"});
    }

    void check_failed_jobs() {
        const Json& failed = facts_.at("failed");
        const char* lost = "a job that fails for good leaves no record, and cannot be retried";
        if (failed.contains("error"))
            add({"failed-jobs", Severity::error,
                 "the failed-jobs store cannot be read: " + failed.value("error", ""), lost,
                 "fix the database that `failed` names in config/queue.php"});
        else if (failed.contains("missing_table"))
            add({"failed-jobs", Severity::error,
                 fmt::format("the table `{}` does not exist", failed.value("missing_table", "")), lost,
                 "run `php artisan migrate`; if that does not create it, `php artisan queue:failed-table` "
                 "first"});
        else if (failed.value("discards", false))
            add({"failed-jobs", Severity::warning, "the app has no failed-jobs store", lost,
                 "set QUEUE_FAILED_DRIVER to database-uuids"});
    }

    void check_sqlite_files() {
        for (const Json& file : facts_.value("sqlite", Json::array())) {
            const std::vector<std::string> connections = file.at("connections");
            int workers = 0;
            for (const auto& pool : app_.pools) {
                const auto members = members_of(pool);
                if (std::ranges::find_first_of(members, connections) != members.end())
                    workers += pool.max_workers;
            }
            for (auto& finding : check_sqlite(file, workers))
                add(std::move(finding));
        }
    }

    void check_job_classes() {
        for (const auto& name : facts_.value("missing_classes", std::vector<std::string>()))
            add({"job-class", Severity::warning,
                 fmt::format("`jobs` names {}, and the app has no such class", name),
                 "its limits apply to no job", "correct the name"});
    }

    void check_batches() {
        if (const auto table = facts_.value("missing_batches_table", ""); !table.empty())
            add({"batches", Severity::warning, fmt::format("the table `{}` does not exist", table),
                 "dispatching a batch fails",
                 "if the app uses batches, run `php artisan queue:batches-table` and `php artisan migrate`"});
    }

private:
    void add(Finding finding) {
        finding.app = app_.name;
        findings.push_back(std::move(finding));
    }

    [[nodiscard]] std::string connection_name(const config::Pool& pool) const {
        return pool.work.connection.empty() ? facts_.value("default_connection", "") : pool.work.connection;
    }

    [[nodiscard]] const Json& connection_of(const config::Pool& pool) const {
        return facts_.at("connections").at(connection_name(pool));
    }

    /// Where its jobs are kept: a failover connection's members, or else its own connection.
    [[nodiscard]] std::vector<std::string> members_of(const config::Pool& pool) const {
        return connection_of(pool).value("members", std::vector{connection_name(pool)});
    }

    /// Several connections may lead to one store, as those that differ only in retry_after do.
    [[nodiscard]] bool serves(const config::Pool& pool, const std::string& store,
                              const std::string& queue) const {
        const auto through = [&](const std::string& name) {
            const Json& connections = facts_.at("connections");
            if (!connections.contains(name) || connections.at(name).value("store", "") != store)
                return false;
            const auto names_it = [&](const config::Queue& each) { return matches(each.name, queue); };
            return pool.queues.empty() ? connections.at(name).value("queue", "") == queue
                                       : std::ranges::any_of(pool.queues, names_it);
        };
        return pool.max_workers > 0 && facts_.at("connections").contains(connection_name(pool)) &&
               std::ranges::any_of(members_of(pool), through);
    }

    void check_connection(const std::string& name, const Json& connection) {
        if (connection.contains("error"))
            return add(
                {"connection", Severity::error,
                 fmt::format("the connection `{}` does not work: {}", name, connection.value("error", "")),
                 "its pools run no job, and its other checks were not made",
                 "fix it in config/queue.php or .env, or change the pool's `connection`"});
        if (!connection.value("keeps_jobs", true))
            return add(
                {"sync", Severity::error, fmt::format("the connection `{}` keeps no queue", name),
                 "jobs run inside the request that dispatches them, or not at all, and no worker can start",
                 "set QUEUE_CONNECTION in the app, or the pool's `connection`, to redis or database"});
        for (const Json& gap : connection.value("unchecked", Json::array()))
            add({"unchecked", Severity::note, fmt::format("on `{}`, {}", name, gap.get<std::string>()),
                 "the doctor would not find a problem there", "check it by hand"});
        if (connection.contains("database") &&
            connection.at("database") == facts_.at("cache").value("database", ""))
            add({"cache-database", Severity::error,
                 fmt::format("the queues of `{}` are in the same Redis database as the cache", name),
                 "`php artisan cache:clear` empties that database, and every waiting job goes with it",
                 "give the cache a database of its own, as REDIS_CACHE_DB does; a path in REDIS_URL "
                 "overrides that"});
        for (auto& finding : check_redis(name, connection))
            add(std::move(finding));
        if (connection.value("packs", false))
            add({"serializer", Severity::error,
                 fmt::format("phpredis has a serializer or compression on `{}`", name),
                 "Laravel cannot delete a finished job, so it stays reserved and runs again after "
                 "retry_after",
                 "give the queue a Redis connection without `serializer` and `compression`, in "
                 "config/database.php"});
    }

    void check_retry_after(const config::Pool& pool, const std::string& name, const Json& connection) {
        const Seconds timeout = pool.work.timeout;
        const auto driver = connection.value("driver", "");
        const auto retry_after = connection.value("retry_after", 0.0);
        if (connection.contains("retry_after") && (timeout == 0 || timeout >= retry_after)) {
            const bool renewed = (driver == "redis" || driver == "database") && retry_after >= 2;
            add({"retry-after", renewed ? Severity::warning : Severity::error,
                 fmt::format("pool {}: {} is not below retry_after ({:.0f}s)", pool.name, timeout_of(pool),
                             retry_after),
                 renewed ? "Drover renews a running job's reservation, but while no master runs, a job that "
                           "outlasts retry_after starts a second time"
                         : "Drover cannot renew this reservation, so a job that outlasts retry_after starts "
                           "a second time",
                 fmt::format(
                     "raise retry_after of `{}` in config/queue.php above the timeout, or lower `timeout`",
                     name)});
        }
    }

    void check_memory_limit(const config::Pool& pool) {
        const Bytes limit = facts_.value("memory_limit", Bytes{-1});
        if (limit > 0 && limit < pool.memory)
            add({"memory-limit", Severity::warning,
                 fmt::format("pool {}: PHP's memory_limit ({}) is below `memory` ({})", pool.name,
                             format_size(limit), format_size(pool.memory)),
                 "a worker that grows dies in a job, before Drover can replace it between jobs",
                 "lower `memory`, or raise the limit, as with `php: [php, -d, memory_limit=512M]`"});
    }

    void check_timeouts(const config::Pool& pool) {
        const Seconds timeout = pool.work.timeout;
        if (timeout > 0 && pool.work.sleep >= timeout)
            add({"sleep", Severity::note,
                 fmt::format("pool {}: sleep ({:g}s) is not below {}", pool.name, pool.work.sleep,
                             timeout_of(pool)),
                 "a plain queue:work would time out while idle; Drover's workers do not, but one that is not "
                 "woken sees a job that late",
                 "lower `sleep`, or remove it"});
        if (pool.stop_timeout > 0 && (timeout == 0 || pool.stop_timeout < timeout))
            add({"stop-timeout", Severity::warning,
                 fmt::format("pool {}: stop_timeout ({:g}s) is below {}", pool.name, pool.stop_timeout,
                             timeout_of(pool)),
                 "a deploy, a reload or a stop kills a job that is still within its time",
                 "raise `stop_timeout`, or remove it"});
    }

    const config::App& app_;
    const Json& facts_;
};

} // namespace

std::vector<Finding> check_app(const config::App& app, const Json& facts,
                               const std::vector<config::Pool>& pools,
                               const std::vector<ForeignCommand>& foreign,
                               const std::vector<ProgramCall>& programs) {
    Checklist list(app, facts);
    list.check_boot();
    list.check_storage();
    list.check_foreign_programs(foreign, programs);
    if (app.pools.empty())
        return list.findings;
    list.check_php();
    list.check_foreign_workers(foreign);
    if (facts.contains("error"))
        return list.findings;
    list.check_pools();
    list.check_unserved(pools, programs);
    list.check_cache();
    list.check_failed_jobs();
    list.check_batches();
    list.check_sqlite_files();
    list.check_job_classes();
    return list.findings;
}

std::vector<Finding> check_memory(const config::Config& config, Bytes total) {
    std::multimap<Bytes, int, std::greater<>> sizes;
    for (const auto& app : config.apps) {
        for (const auto& pool : app.pools)
            sizes.emplace(pool.memory, pool.max_workers);
    }
    // At worst, the host's slots go to the largest workers.
    Bytes needed = 0;
    int slots = config.max_workers;
    for (const auto& [memory, workers] : sizes) {
        needed += memory * std::min(slots, workers);
        slots -= std::min(slots, workers);
    }
    if (needed <= total)
        return {};
    return {{"memory", Severity::warning,
             fmt::format("max_workers times memory comes to {}, and there is {}", format_size(needed),
                         format_size(total)),
             "pools stop growing when memory is short, but workers that then grow can have the kernel kill a "
             "job, or the database",
             "lower the pools' `max_workers` or `memory`, or set a top-level `max_workers`"}};
}

} // namespace drover::setup

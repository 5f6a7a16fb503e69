#include "config/keys/pool_reader.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/keys/holds_reader.hpp"
#include "config/values.hpp"

namespace drover::config {
namespace {

constexpr std::size_t pattern_limit = 50;
constexpr int count_limit = 1'000'000'000;

void add_queue(const Field& field, const Queue& queue, std::set<std::string>& seen,
               std::vector<Queue>& into) {
    const auto& name = queue.name;
    if (name.empty() || name.size() > queue_name_limit || printable(name) != name)
        field.error("a queue's name needs 1 to 200 printable characters, in UTF-8");
    else if (name.find(',') != std::string::npos)
        field.error(fmt::format("`{}` names several queues; give each its own entry", name));
    else if (queue.is_pattern() && queue.min_workers > 0)
        field.error(fmt::format("the pattern `{}` cannot have min_workers, because its queues come and go; "
                                "set min_workers on the pool",
                                name));
    else if (!seen.insert(name).second)
        field.error(fmt::format("the queue `{}` is listed twice; remove one", name));
    else if (into.emplace_back(queue).name.find(' ') != std::string::npos)
        field.warn(fmt::format("`{}` is taken as one queue; to name several, put commas between them", name));
}

/// The keys that a pool and a queue both have.
template <class PoolOrQueue>
void read_bounds(const Section& section, PoolOrQueue& into) {
    if (const auto* f = section.find("max_wait"))
        f->duration(into.max_wait);
    if (const auto* f = section.find("max_backlog"))
        f->integer(into.max_backlog, 0, count_limit);
    if (const auto* f = section.find("fleet_max_workers"))
        f->integer(into.fleet_max_workers, 1, worker_limit);
}

std::optional<Queue> read_queue(const Field& field) {
    const Section section(field,
                          {"name", "weight", "min_workers", "max_workers", "max_wait", "max_backlog",
                           "fleet_max_workers", "rate"},
                          {{"max_running", "did you mean `max_workers`?"}});
    Queue queue;
    read_bounds(section, queue);
    if (const auto* f = section.find("rate"))
        read_rate(*f, queue.rate);
    if (const auto* f = section.find("weight"))
        f->integer(queue.weight, 1, 1000);
    if (const auto* f = section.find("max_workers"))
        f->integer(queue.max_workers, 1, worker_limit);
    if (const auto* f = section.find("min_workers"); f && f->integer(queue.min_workers, 0, worker_limit)) {
        if (queue.min_workers > queue.max_workers)
            f->error(fmt::format("above this queue's max_workers ({}); lower it", queue.max_workers));
    }
    const auto* name = section.find("name");
    if (!name)
        field.error("this queue has no name; write it as {name: high, weight: 3}");
    return name && name->text(queue.name) ? std::optional(queue) : std::nullopt;
}

std::vector<Queue> read_queues(const Field& field) {
    std::vector<Queue> queues;
    std::set<std::string> seen;
    const auto items = field.items();
    for (const auto& item : items) {
        if (item.node().kind == Node::Kind::map) {
            if (const auto queue = read_queue(item))
                add_queue(item, *queue, seen, queues);
        } else if (std::string names; item.text(names)) {
            for (const auto& name : split(names, ','))
                add_queue(item, {std::string(trim(name))}, seen, queues);
        }
    }
    if (items.empty())
        field.error("lists no queue; name one, or remove the key to serve the connection's default queue");
    if (queues.size() > queue_limit)
        field.error(fmt::format("more than {} queues; split the pool", queue_limit));
    if (std::cmp_greater(std::ranges::count_if(queues, &Queue::is_pattern), pattern_limit))
        field.error(fmt::format("more than {} patterns; use wider ones", pattern_limit));
    return queues;
}

void read_balance(const Field& field, Balance& into) {
    std::string word;
    if (!field.text(word))
        return;
    for (const auto balance : {Balance::automatic, Balance::simple, Balance::priority}) {
        if (lower(word) == name_of(balance)) {
            into = balance;
            return;
        }
    }
    field.error(fmt::format("expected auto, simple or priority, not `{}`{}", word,
                            lower(word) == "false" ? "; Horizon's `false` is `priority`" : ""));
}

void check_range(const Field& field, const Pool& pool) {
    if (pool.min_workers > pool.max_workers)
        field.error(
            fmt::format("min_workers ({}) is above max_workers ({}); lower min_workers, or raise max_workers",
                        pool.min_workers, pool.max_workers));
}

void read_size(const Section& section, Pool& pool) {
    const auto* min = section.find("min_workers");
    const auto* max = section.find("max_workers");
    if (const auto* f = section.find("workers")) {
        if (min || max)
            f->error("`workers` sets a fixed size, so it cannot go with min_workers or max_workers; keep one "
                     "or the other");
        else if (f->integer(pool.max_workers, 0, worker_limit))
            pool.min_workers = pool.max_workers;
        return;
    }
    const bool min_read = min && min->integer(pool.min_workers, 0, worker_limit);
    const bool max_read = max && max->integer(pool.max_workers, 1, worker_limit);
    // One of them alone may be in `defaults`, so it is judged in the finished pool.
    if (min_read && max_read)
        check_range(*min, pool);
    if (min && max)
        pool.min_workers = std::min(pool.min_workers, pool.max_workers); // not to be reported twice
}

/// Laravel would drop the fraction, and read a timeout of half a second as none.
bool read_whole_seconds(const Field& field, Seconds& into) {
    if (!field.duration(into))
        return false;
    if (into != std::floor(into))
        field.error("Laravel counts this in whole seconds; round it");
    return true;
}

void read_backoff(const Field& field, std::string& into) {
    std::vector<std::string> delays;
    for (const auto& item : field.items()) {
        std::string written;
        if (!item.text(written))
            continue;
        for (const auto& part : split(written, ',')) {
            const auto delay = parse_duration(part);
            if (delay && *delay == std::floor(*delay))
                delays.push_back(fmt::format("{:.0f}", *delay));
            else
                item.error(fmt::format("expected whole seconds such as 10 or [10s, 1m], not `{}`", part));
        }
    }
    into = delays.empty() ? "0" : join(delays, ",");
}

void read_args(const Field& field, std::vector<std::string>& into) {
    static const std::map<std::string, std::string> owned{{"--queue", "queues"},
                                                          {"--timeout", "timeout"},
                                                          {"--tries", "tries"},
                                                          {"--backoff", "backoff"},
                                                          {"--delay", "backoff"},
                                                          {"--sleep", "sleep"},
                                                          {"--rest", "rest"},
                                                          {"--force", "force"},
                                                          {"--memory", "memory"},
                                                          {"--max-jobs", "max_jobs"},
                                                          {"--once", "max_jobs"},
                                                          {"--max-time", "max_time"},
                                                          {"--stop-when-empty", "min_workers"},
                                                          {"--stop-when-empty-for", "idle_timeout"}};
    field.words(into);
    for (const auto& arg : into) {
        if (const auto found = owned.find(arg.substr(0, arg.find('='))); found != owned.end())
            field.error(
                fmt::format("Drover decides {}; set the pool's `{}` instead", found->first, found->second));
    }
}

void read_work_options(const Section& section, WorkOptions& work) {
    if (const auto* f = section.find("connection");
        f && f->text(work.connection) && work.connection[0] == '-')
        f->error("expected a name from the app's config/queue.php; options go in `args`");
    if (const auto* f = section.find("timeout"))
        read_whole_seconds(*f, work.timeout);
    if (const auto* f = section.find("tries"))
        f->integer(work.tries, 0, count_limit);
    if (const auto* f = section.find("backoff"))
        read_backoff(*f, work.backoff);
    if (const auto* f = section.find("sleep"))
        f->duration(work.sleep);
    if (const auto* f = section.find("rest"))
        f->duration(work.rest);
    if (const auto* f = section.find("force"))
        f->boolean(work.force);
    if (const auto* f = section.find("nice"))
        f->integer(work.nice, -20, 19);
    if (const auto* f = section.find("max_crashes"))
        f->integer(work.max_crashes, 0, count_limit);
    if (const auto* f = section.find("reclaim_memory"))
        f->boolean(work.reclaim_memory);
    if (const auto* f = section.find("args"))
        read_args(*f, work.args);
}

} // namespace

const std::vector<std::string>& pool_keys() {
    static const std::vector<std::string> keys{"connection",
                                               "queues",
                                               "balance",
                                               "workers",
                                               "min_workers",
                                               "max_workers",
                                               "idle_timeout",
                                               "max_jobs",
                                               "max_time",
                                               "memory",
                                               "kill_memory",
                                               "timeout",
                                               "tries",
                                               "backoff",
                                               "sleep",
                                               "rest",
                                               "force",
                                               "nice",
                                               "args",
                                               "stop_timeout",
                                               "kill_grace",
                                               "pop_timeout",
                                               "max_crashes",
                                               "poll",
                                               "max_wait",
                                               "max_backlog",
                                               "fleet_max_workers",
                                               "hand_back",
                                               "leftover_timeout",
                                               "reclaim_memory"};
    return keys;
}

Pool read_pool_keys(const Field& field, Pool base) {
    static const std::map<std::string, std::string> elsewhere{
        {"directory", "it belongs to the app"},
        {"user", "it belongs to the app"},
        {"php", "it belongs to the app"},
        {"env", "it belongs to the app"},
        {"weight", "it belongs to a queue, as in {name: high, weight: 3}"},
        {"rate",
         "it belongs to a queue, as in {name: sms, rate: 1/s}, or to a class, under the app's `jobs`"},
        {"breaker", "it belongs to the app"},
        {"jobs", "it belongs to the app"},
        {"numprocs", "did you mean `workers`?"},
        {"processes", "did you mean `workers`?"},
        {"min_processes", "did you mean `min_workers`?"},
        {"max_processes", "did you mean `max_workers`?"},
        {"retry_after", "Drover reads it from the app's config/queue.php"}};
    const Section section(field, pool_keys(), elsewhere);
    Pool pool = std::move(base);
    if (const auto* f = section.find("queues"))
        pool.queues = read_queues(*f);
    if (const auto* f = section.find("balance"))
        read_balance(*f, pool.balance);
    if (const auto* f = section.find("max_jobs"))
        f->integer(pool.max_jobs, 0, count_limit);
    for (const auto& [key, into] : {std::pair{"idle_timeout", &pool.idle_timeout},
                                    {"max_time", &pool.max_time},
                                    {"stop_timeout", &pool.stop_timeout},
                                    {"kill_grace", &pool.kill_grace},
                                    {"pop_timeout", &pool.pop_timeout},
                                    {"leftover_timeout", &pool.leftover_timeout}}) {
        if (const auto* f = section.find(key))
            f->duration(*into);
    }
    for (const auto& [key, into] : {std::pair{"memory", &pool.memory}, {"kill_memory", &pool.kill_memory}}) {
        if (const auto* f = section.find(key))
            f->size(*into);
    }
    if (const auto* f = section.find("poll");
        f && f->duration(pool.poll) && (pool.poll < 0.01 || pool.poll > 3600))
        f->error("expected 10ms to 1h; remove the key to use the driver's default");
    std::size_t chosen = 0;
    if (const auto* f = section.find("hand_back"); f && f->choice(chosen, {"now", "retry_after"}))
        pool.hand_back = chosen == 0 ? HandBack::now : HandBack::retry_after;
    read_bounds(section, pool);
    read_size(section, pool);
    read_work_options(section, pool.work);
    return pool;
}

void check_pool(const Field& field, const Pool& pool) {
    check_range(field, pool);
    long reserved = 0;
    for (const auto& queue : pool.queues) {
        reserved += queue.min_workers;
        if (queue.is_pattern() && pool.balance != Balance::automatic)
            field.error(fmt::format(
                "`{}` is a pattern, which needs `balance: auto`; give it a pool of its own", queue.name));
        else if (pool.balance == Balance::priority && queue != Queue{.name = queue.name,
                                                                     .max_wait = queue.max_wait,
                                                                     .max_backlog = queue.max_backlog,
                                                                     .rate = queue.rate})
            field.error("with `balance: priority` each worker serves every queue; remove the queues' own "
                        "weights and limits");
    }
    if (reserved > pool.max_workers && pool.max_workers > 0)
        field.error(fmt::format(
            "its queues' min_workers add up to {}, above the pool's max_workers ({}); raise max_workers",
            reserved, pool.max_workers));
    if (pool.kill_memory > 0 && pool.kill_memory < pool.memory)
        field.warn(
            "kill_memory is below memory, so jobs are killed before a worker is ever replaced between jobs");
}

} // namespace drover::config

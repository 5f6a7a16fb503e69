// The format is CBOR, which keeps text that is not UTF-8. A field that is missing keeps its default, so
// one may be added. To rename or remove one needs a new format number, and a migration in read_handover().

#include "master/upgrade/handover.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <sys/mman.h>

#include "base/json.hpp"
#include "os/files.hpp"

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
    static void to_json(json& packed, const std::optional<Value>& value) {
        packed = value ? json(*value) : json();
    }
    static void from_json(const json& packed, std::optional<Value>& value) {
        value = packed.is_null() ? std::nullopt : std::optional(packed.get<Value>());
    }
};

#define READ_IF_THERE(field)                                                                                 \
    if (nlohmann_json_j.contains(#field)) {                                                                  \
        NLOHMANN_JSON_FROM(field)                                                                            \
    }

// NOLINTBEGIN(bugprone-macro-parentheses): Type is a type
#define FIELDS(Type, ...)                                                                                    \
    inline void to_json(Json& nlohmann_json_j, const Type& nlohmann_json_t) {                                \
        NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))                             \
    }                                                                                                        \
    inline void from_json(const Json& nlohmann_json_j, Type& nlohmann_json_t) {                              \
        NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(READ_IF_THERE, __VA_ARGS__))                                \
    }
// NOLINTEND(bugprone-macro-parentheses)

namespace drover {

FIELDS(Account, name, uid, gid, groups, home, shell)

namespace os {
FIELDS(Process, pid, started)
}

namespace queues {
FIELDS(RedisAddress, host, port, username, password, database)
FIELDS(Broker, connection, driver, default_queue, redis, key_prefix, poll, pausable)
} // namespace queues

namespace config {
FIELDS(Queue, name, weight, min_workers, max_workers, fleet_max_workers, max_wait, max_backlog)
FIELDS(WorkOptions, connection, timeout, tries, backoff, sleep, rest, force, nice, max_crashes, args)
FIELDS(Pool, name, queues, balance, min_workers, max_workers, idle_timeout, max_jobs, max_time, memory,
       kill_memory, stop_timeout, kill_grace, pop_timeout, poll, max_wait, max_backlog, fleet_max_workers,
       work, hand_back, leftover_timeout)
FIELDS(Launch, directory, user, php, env, share_opcache, withheld)
FIELDS(Alerts, webhook, command, min_failures)
FIELDS(Prune, failed, batches)
FIELDS(Http, address, port, token, metrics_token, hosts, user)
FIELDS(Fleet, enabled, redis, host)
FIELDS(App, name, launch, follow_symlink, boot_timeout, template_timeout, alerts, prune, fleet, names_user)
FIELDS(LogFile, path, max_size, keep)
FIELDS(Invocation, command, directory, user, env, umask, first_instance, withheld)
FIELDS(Program, name, invocation, count, order, autostart, restart, exit_codes, stop_signal, stop_group,
       stop_timeout, restart_on_deploy)
} // namespace config

namespace telemetry {
FIELDS(Log::Settings, format, files)
FIELDS(Event, level, app, pool, pid, text, topic, at)
FIELDS(Backlog::Arrival, at, jobs)
FIELDS(Backlog, arrivals)
FIELDS(Histogram, cells, least, most)
FIELDS(CumulativeHistogram, counts, sum)
FIELDS(JobRun, app, pool, queue, name, id, attempt, pid, outcome, ended, run, wait, wait_estimated, tags,
       error)
FIELDS(Levels, waiting, running, workers)
FIELDS(Slot, number, outcomes, run, wait, wait_estimated, levels)
FIELDS(Series, slots, last_used)
FIELDS(Totals, outcomes, run, wait, last_used)
FIELDS(Figures, pools, queues, classes, totals, recent, timeline)
} // namespace telemetry

namespace policy {
FIELDS(Job, id, name, queue, attempt, timeout, interruptible, started, due, wait, timed_out)
FIELDS(Lease, wanted, held, granted, unused_since, needed_at)
FIELDS(FleetShare, hosts, paused, awaited, slots, demand)
FIELDS(Scaling, from, to, at)
FIELDS(Alert, kind, app, subject, text, since, last_true, usual_share)
FIELDS(Worker, id, pid, generation, revision, born, phase, since, lane, job, jobs, first_memory, memory,
       recalled, old_limits, spent, stale, outgoing, dismissed, dismissal_sent, killed, killed_at, hurried_at,
       interrupted)
FIELDS(Turn, began, last_served)
FIELDS(Lane, config, found, last_work, waiting, job_time, found_empty, fruitless, turn, lease)
FIELDS(QueueState, lane, waiting, capped, oldest, paused, delayed, backlog)
FIELDS(Demand, at, workers)
FIELDS(Pool, config, revision, scaled, paused, removed, connection, default_queue, lanes, queues, depth,
       maintenance, paused_queues, workers, size, peaks, turn, short_of_memory, boot_time, worker_memory,
       boot_failures, crashes, failed_at, retry_at, failure, killed_at, last_kill, last_scaling, fleet,
       outcomes, exits, unanswered_at, warnings)
FIELDS(Generation, id, launch, cause)
FIELDS(Refusal, generation, directory, error, at, retry)
FIELDS(App, config, removed, pools, last_generation, current, candidate, next, refusal, stamp_known, stamps)
FIELDS(Host, max_workers, last_worker, apps)
FIELDS(Instance, running, pid, since, outdated, stop_sent, finished, starts, failures, retry_at, last_exit)
FIELDS(Program, config, app, wanted, removed, generation, instances, pending)
} // namespace policy

namespace bridge {
FIELDS(Reservation, number, backoff, lease, length, ticket, is_last_try, retry_until)
FIELDS(Attempt, number, timed_out, must_wait, locks)
} // namespace bridge

namespace master {

FIELDS(Settings, file, directory, socket, state_directory, places_in_file, binary, arguments, started, trust)
FIELDS(WorkerFacts, token, user, release, process, is_child, template_token, cgroup, attached, detached,
       broker, reservation, pop_error, own_reason, last_words, why_killed, subprocesses, attempt)
FIELDS(Brokers::Known, broker, configured, generation)
FIELDS(Handover::Worker, app, pool, id, facts, channel, unread, unfinished_line, output)
FIELDS(FleetFacts, id, address, prefix, pauses, awaited, joined_at, heard_at, restart_seen,
       restart_generation, restart_done, restart_status, restart_text)
FIELDS(ProgramFacts, program, instance, token, release, process, is_child, wait_status, killed)
FIELDS(Handover::ProgramProcess, facts, output, unfinished_line)
FIELDS(Handover, settings, host, workers, brokers, shared_outputs, paused, version, lock, listener, caller,
       old_binary, log, programs, program_processes, figures, alert_settings, alerts, http, http_token,
       http_listener, fleets, secrets, descriptor_limit)

namespace {
constexpr int format = 1;

/// For a version that did not record whether its file was named.
config::Trust trust_from_arguments(const Settings& settings) {
    const char* variable = std::getenv("DROVER_CONFIG");
    const auto names_file = [](const std::string& word) {
        return word.starts_with("-c") || word.starts_with("--config");
    };
    const bool is_named = (variable && *variable) || settings.file == config::system_file ||
                          std::ranges::any_of(settings.arguments, names_file);
    return is_named ? config::Trust::anyone : config::Trust::own_files;
}
// Enumerations are stored as numbers.
static_assert(static_cast<int>(policy::Reason::crash) == 20 && static_cast<int>(policy::Phase::busy) == 4);
} // namespace

std::vector<int> Handover::descriptors() const {
    std::vector<int> all{lock, listener, caller, old_binary, http_listener};
    for (const auto& worker : workers)
        all.insert(all.end(), {worker.channel, worker.output});
    for (const auto& output : shared_outputs)
        all.push_back(output.first);
    for (const auto& process : program_processes)
        all.push_back(process.output);
    std::erase(all, -1);
    return all;
}

os::Fd write_handover(const Handover& handover) {
    Json packed = handover;
    packed["format"] = format;
    std::string bytes;
    Json::to_cbor(packed, bytes);
    os::Fd fd(os::check(memfd_create("drover-handover", MFD_CLOEXEC), "write the handover"));
    os::write_all(fd.get(), bytes, "write the handover");
    return fd;
}

Handover read_handover(int fd) {
    const Json packed = Json::from_cbor(os::read_file(fd, 1 << 30));
    if (packed.at("format") != format)
        throw std::runtime_error(fmt::format("version {} cannot take over from the later {}", DROVER_VERSION,
                                             packed.value("version", "")));
    auto handover = packed.get<Handover>();
    if (!packed.at("settings").contains("trust"))
        handover.settings.trust = trust_from_arguments(handover.settings);
    return handover;
}

} // namespace master
} // namespace drover

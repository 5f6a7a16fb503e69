#pragma once

#include "bridge/channel.hpp"
#include "bridge/channel_registry.hpp"
#include "os/processes/child.hpp"
#include "os/processes/process.hpp"
#include "policy/workers/renewal.hpp"
#include "queues/broker.hpp"

namespace drover::workers {

/// What is known of a worker's process, as plain data that an upgrade carries over.
struct WorkerInfo {
    std::string token;
    Account user;
    std::string release;
    os::Process process;        ///< Its pid is 0 until its fork has attached.
    bool is_child = true;       ///< Else an earlier master's, whose end only /proc shows.
    std::string template_token; ///< Empty if it was started the plain way.
    std::string cgroup;
    bool attached = false;
    bool detached = false; ///< Alive without a channel, so its record is all that tells of its job.
    bridge::QueueConnection connection;
    bridge::Reservation reservation;
    bridge::Attempt attempt;
    std::string pop_error;
    policy::Reason own_reason = policy::Reason::none; ///< For its end, if it has given one.
    std::string last_words;
    std::string why_killed;
    /// As last seen. For one that has detached itself since, this is the only tie to the worker.
    std::vector<os::Process> subprocesses;
};

/// How a worker's process has ended, or why it never began.
struct WorkerEnd {
    Seconds at = 0;
    std::string how;
    bool clean = false;
    std::optional<int> signal;
    bool before_this_master = false; ///< Its pid may then have been used again since.
};

/// An operator's order to end a worker's job for good.
struct Cancellation {
    std::string reason; ///< Such as "cancelled by root".
    std::string ticket;
    std::string body;
    std::function<void(const policy::Result&)> answer;
};

constexpr const char* job_has_ended = "that job has just ended, so it was not cancelled";

struct WorkerProcess : WorkerInfo {
    policy::WorkerRef ref;
    telemetry::OutputLines lines;
    bridge::ChannelRegistry::Registration awaited; ///< Until it has attached.
    std::unique_ptr<os::Child> child; ///< Null before its fork, and for an earlier master's worker.
    std::unique_ptr<os::OutputReader> output;
    int output_kept_by = 0; ///< See OutputKeeper::keep().
    std::unique_ptr<bridge::Channel> channel;
    os::Fd record;
    std::shared_ptr<queues::Broker> broker;

    std::optional<Seconds> channel_closed;
    bool failed_on_timeout = false;
    std::optional<Cancellation> cancellation;
    Bytes memory_in_job = 0; ///< As last seen, for an attempt that does not live to report it.
    int session_nice = 0;    ///< Until it has been set.
    Seconds looked_at = long_ago;
    policy::Renewals renewals;
    /// Lives as long as the reservation, so that its end cancels a renewal that waits for its turn.
    std::shared_ptr<bool> reservation_lives;
    /// The worker stays after this is set, until its job's processes have ended too.
    std::optional<WorkerEnd> end;

    [[nodiscard]] const policy::Worker& state() const { return *ref.worker; }
    [[nodiscard]] bool is_busy() const { return state().phase == policy::Phase::busy; }
    /// The key of its job's queue in the broker.
    [[nodiscard]] std::string queue_key() const { return connection.key_prefix + state().job.queue; }
};

/// A worker's address stays the same for as long as it is in here.
using WorkerProcesses = std::map<WorkerId, WorkerProcess>;

} // namespace drover::workers

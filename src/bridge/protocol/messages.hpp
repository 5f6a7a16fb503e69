#pragma once

// What the bridge tells the master: one JSON object on each line.

#include <optional>
#include <set>
#include <string_view>
#include <variant>

#include "bridge/queue_connection.hpp"
#include "policy/scaling/depth.hpp"
#include "policy/workers/idle_memory.hpp"

namespace drover::bridge {

constexpr std::size_t line_limit = 1 << 20;
/// The largest ticket, and so on Redis the largest payload, whose reservation is looked after.
constexpr std::size_t ticket_limit = 16 << 20;

/// What it takes to renew a job's reservation or hand it back.
struct Reservation {
    int number = 0; ///< Which of the worker's jobs this is, from 1.
    Seconds backoff = 0;
    Seconds retry_after = 0; ///< How long it lasts unless it is renewed.
    std::size_t length = 0;  ///< Of the ticket that names it; 0 if there is none.
    std::string ticket;      ///< Comes on the channel only when the worker cannot write its record.
    bool is_last_try = false;
    Seconds retry_until = 0; ///< In Unix seconds; 0 for none.
};

// From a worker.

struct Ready {
    QueueConnection connection;
    std::string restart_stamp;
    Bytes memory = 0;
    policy::HoldSupport hold_support = policy::HoldSupport::unknown;
};
/// It has stopped at the gate.
struct OnStandby {
    policy::Reason limit = policy::Reason::none; ///< max_jobs or memory, if it has reached one.
};
/// Its pop found nothing.
struct Idle {
    bool in_maintenance = false;
};
/// One pop has ended without a job to run, and the next begins.
struct Popping {};
/// It waits for a permit before it pops.
struct AsksForPermit {};
/// Its pop has changed, or has looked at, one group of held jobs.
struct HeldJobs {
    std::string queue;
    policy::HeldReport report;
    std::int64_t set_aside = 0; ///< By this pop.
};
/// It has put back a job whose own class its release lacks.
struct ClassMissing {
    std::string job_class;
};
struct PopError {
    std::string error; ///< Empty once pops work again.
};
struct JobStarted {
    policy::Job job;
    Reservation reservation;
    std::string tags; ///< Those that its payload shows, one on each line.
};
/// What the running job has taken or come to since its start.
struct Attempt {
    int number = 0;               ///< As in its reservation.
    bool timed_out = false;       ///< Laravel's alarm has come through, and it is failing the job.
    bool holds_something = false; ///< It holds something that cannot be released for it.
    std::string locks;            ///< Those that can, for the bridge alone to read.
    std::string tags;             ///< One on each line.
};
/// The running job has deleted or released itself.
struct ReservationEnded {};
struct JobFinished {
    JobOutcome outcome = JobOutcome::done;
    Bytes memory = 0;
    Seconds at = 0; ///< By the clock that the master reads too.
    std::string tags;
    std::string error;
    bool has_run = true; ///< Else Laravel has failed it at once.
};
/// Laravel is about to end the worker for its job's timeout.
struct TimedOut {
    bool job_failed = false; ///< Else the job has tries left.
};
/// Something about a job that only running it reveals.
struct Warning {
    std::string text;
};
struct RestartStamp {
    std::string stamp;
};
/// Those of the queues that it was asked about.
struct PausedQueues {
    std::set<std::string> queues;
};
/// It has been without a job for a while, and has given back the memory that it could.
struct MemoryTrimmed {
    policy::PrivateMemory memory;
};
struct OpcacheSpoiled {
    bool is_full = false; ///< Else a job has reset it.
};
/// Laravel is stopping the worker.
struct Quitting {
    std::string reason;
};
struct FatalError {
    std::string error;
};

using WorkerMessage =
    std::variant<Ready, OnStandby, Idle, Popping, AsksForPermit, HeldJobs, ClassMissing, PopError, JobStarted,
                 Attempt, ReservationEnded, JobFinished, TimedOut, Warning, RestartStamp, PausedQueues,
                 MemoryTrimmed, OpcacheSpoiled, Quitting, FatalError>;

// From a template.

struct TemplateReady {
    std::string obstacle; ///< Why it cannot fork, if it cannot.
};
/// Its PHP has no FFI, so it needs a socket for its output in place of a pipe.
struct NeedsSocket {};
struct ForkFailed {
    std::string worker_token;
};

using TemplateMessage = std::variant<TemplateReady, NeedsSocket, ForkFailed>;

// From a probe. Each request ends with one of the last four.

struct QueueDepth {
    std::string queue;
    policy::DepthReading reading;
};
/// It follows its queue's depth.
struct HeldDepth {
    std::string queue;
    policy::HeldReport report;
};
/// It matches a pattern.
struct QueueFound {
    std::string queue;
};
struct RequestDone {
    bool yes = false; ///< A job was handed back, or a search has come to its end.
};
struct RequestFailed {
    std::string error;
};
/// A light probe, which boots no app, can take its place.
struct LightProbeSettings {
    std::string extension_directory;
    std::string connection; ///< For the bridge alone to read. It holds a password.
};
/// From a light probe, for a request that only the app can answer.
struct NeedsApp {};

using ProbeMessage =
    std::variant<QueueDepth, HeldDepth, QueueFound, RequestDone, RequestFailed, LightProbeSettings, NeedsApp>;

using Message = std::variant<WorkerMessage, TemplateMessage, ProbeMessage>;

/// As they stand in a message's `type`.
std::vector<std::string> message_types();

/// Nothing for a line that the bridge cannot have sent. The sender runs the app's code, so nothing is
/// trusted.
std::optional<Message> parse_message(std::string_view line);

} // namespace drover::bridge

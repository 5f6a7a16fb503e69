#pragma once

// The protocol between the master and the bridge: one JSON object on each line.

#include <optional>
#include <string>
#include <string_view>

#include "bridge/queue_connection.hpp"
#include "policy/state.hpp"

namespace drover::bridge {

constexpr std::size_t line_limit = 1 << 20;
/// The largest ticket, and so on Redis the largest payload, whose reservation is looked after.
constexpr std::size_t ticket_limit = 16 << 20;

/// A record of this size is not being kept. An empty one means that its worker runs no job, and will start
/// none unadmitted.
constexpr std::size_t unkept_record_size = 1;

/// What it takes to renew a job's reservation or hand it back.
struct Reservation {
    int number = 0; ///< Which of the worker's jobs this is, from 1.
    Seconds backoff = 0;
    Seconds lease = 0;      ///< How long it lasts unless it is renewed.
    std::size_t length = 0; ///< Of the ticket that names it; 0 if there is none.
    std::string ticket;     ///< Comes on the channel only when the worker cannot write its record.
    bool is_last_try = false;
    Seconds retry_until = 0; ///< In Unix seconds; 0 for none.
};

/// What a running job has taken or come to since its start.
struct Attempt {
    int number = 0;         ///< As in its reservation.
    bool timed_out = false; ///< Laravel's alarm has come through, and it is failing the job.
    bool must_wait = false; ///< It holds something that cannot be released for it.
    std::string locks;      ///< Those that can, for the bridge alone to read.
};

struct Message {
    enum class Type {
        ready,   ///< text: the `queue:restart` stamp.
        waiting, ///< text: the limit that it has reached, if any.
        idle,    ///< text: `maintenance` if that is why.
        job,
        settled, ///< The running job has ended its own reservation.
        paused,  ///< text: a comma list of those queues, of the ones asked about, that are.
        done,    ///< text: the outcome.
        stamp,
        pop_error, ///< text: empty once pops work again.
        opcache,   ///< text: `full` or `reset`.
        timeout,   ///< text: `failed` if that was the job's end.
        quit,
        fatal,
        attempt,
        popping,        ///< One pop has ended without a job to run, and the next begins.
        warning,        ///< text: something about a job that only running it reveals.
        template_ready, ///< text: why it cannot fork, if it cannot.
        needs_socket,   ///< A template without FFI, whose output is a pipe.
        fork_failed,    ///< text: the worker's token.
        depth,          ///< From the probe, as are the rest. text: the queue.
        found,          ///< text: a queue that matches a pattern.
        answer,         ///< Ends a request. text: `yes` or `no`.
        refusal,        ///< Likewise. text: the error.
    };

    Type type = Type::idle;
    std::string text;
    Bytes memory = 0;
    Seconds at = 0; ///< When a job ended, by the clock that the master reads too.
    queues::Broker broker;
    policy::Job job;
    Reservation reservation;
    Attempt attempt;
    queues::Reading reading;
    std::string tags; ///< Of a job that is done, as is what it threw.
    std::string error;
};

/// As they stand in a message's `type`.
std::vector<std::string> message_types();

/// Nothing for a line that the bridge cannot have sent. The sender runs the app's code, so nothing is
/// trusted.
std::optional<Message> parse_message(std::string_view line);

/// A worker's record of its latest job.
struct Record {
    queues::Broker broker;
    policy::Job job;
    Reservation reservation;
    std::optional<Attempt> attempt; ///< It follows the ticket, so a start of the record may lack it.
};

std::optional<Record> parse_record(std::string_view content);

/// `max_jobs` is this worker's own, and `directory` the app's, with its symlinks.
std::string admit_order(const std::string& queues, int max_jobs, const config::Pool& pool,
                        const std::string& directory);
std::string leave_order(policy::Reason reason);
std::string fork_order(const std::string& token, const std::vector<std::string>& arguments);
/// Asks which of a comma list of queues are paused.
std::string check_order(const std::string& queues);

std::string scripts_request();
std::string read_request(const std::vector<std::string>& queues);
std::string find_request(const std::vector<std::string>& patterns);
/// `type` is `renew`, with the lease, or `hand_back`, with the back-off. The ticket follows the line as it
/// is, since escaping a large one would hold up the master.
std::string reservation_request(const char* type, const std::string& queue, const std::string& ticket,
                                Seconds seconds, const std::string& crash);

/// `attached`, `recall` or `wake`.
std::string plain_order(std::string_view type);

} // namespace drover::bridge

#pragma once

// The protocol between the master and the bridge: one JSON object on each line.

#include <optional>
#include <string>
#include <string_view>

#include "policy/state.hpp"
#include "queues/broker.hpp"

namespace drover::bridge {

constexpr std::size_t line_limit = 1 << 20;
/// The largest payload whose reservation is looked after.
constexpr std::size_t payload_limit = 16 << 20;

/// A record of this size is not being kept. An empty one means that its worker runs no job, and will start
/// none unadmitted.
constexpr std::size_t unkept_record_size = 1;

/// What it takes to renew a job's reservation or hand it back.
struct Reservation {
    int number = 0; ///< Which of the worker's jobs this is, from 1.
    Seconds backoff = 0;
    std::size_t length = 0;
    std::string payload; ///< Comes on the channel only when the worker cannot write its record.
};

struct Message {
    enum class Type {
        ready,   ///< text: the `queue:restart` stamp.
        waiting, ///< text: the limit that it has reached, if any.
        idle,
        job,
        done, ///< text: the outcome.
        stamp,
        pop_error, ///< text: empty once pops work again.
        opcache,   ///< text: `full` or `reset`.
        timeout,   ///< text: `failed` if that was the job's end.
        quit,
        fatal,
        template_ready, ///< text: why it cannot fork, if it cannot.
        needs_socket,   ///< A template without FFI, whose output is a pipe.
        fork_failed,    ///< text: the worker's token.
    };

    Type type = Type::idle;
    std::string text;
    Bytes memory = 0;
    Seconds at = 0; ///< When a job ended, by the clock that the master reads too.
    queues::Broker broker;
    policy::Job job;
    Reservation reservation;
};

/// Nothing for a line that the bridge cannot have sent. The sender runs the app's code, so nothing is
/// trusted.
std::optional<Message> parse_message(std::string_view line);

/// A worker's record of its latest job.
struct Record {
    queues::Broker broker;
    policy::Job job;
    Reservation reservation;
};

std::optional<Record> parse_record(std::string_view content);

std::string admit_order(const std::string& queues, int max_jobs, Bytes memory);
std::string fork_order(const std::string& token, const std::vector<std::string>& arguments);
/// `attached`, `recall`, `wake` or `leave`.
std::string plain_order(std::string_view type);

} // namespace drover::bridge

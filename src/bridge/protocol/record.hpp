#pragma once

// A worker keeps a file about its latest job, which outlasts both the worker and the master. It holds the
// worker's `ready` message, the `job` message, the reservation's ticket, and perhaps an `attempt` message.

#include "bridge/protocol/messages.hpp"
#include "os/fd.hpp"

namespace drover::bridge {

/// A record of this size is not being kept. An empty one means that its worker runs no job, and will start
/// none without being admitted.
constexpr std::size_t unkept_record_size = 1;

struct Record {
    QueueConnection connection;
    policy::Job job;
    Reservation reservation;
    std::string tags;
    std::optional<Attempt> attempt; ///< It follows the ticket, so a start of the record may lack it.
};

/// Takes the first line off `content`, and gives its message if that is of this type.
template <class Type>
std::optional<Type> take_message(std::string_view& content) {
    const auto end = content.substr(0, line_limit).find('\n');
    if (end == std::string_view::npos)
        return std::nullopt;
    auto message = parse_message(content.substr(0, end));
    content.remove_prefix(end + 1);
    auto* from_worker = message ? std::get_if<WorkerMessage>(&*message) : nullptr;
    auto* wanted = std::get_if<Type>(from_worker);
    return wanted ? std::optional(std::move(*wanted)) : std::nullopt;
}

/// `content` may be only the start of the file. The ticket is then empty.
std::optional<Record> parse_record(std::string_view content);

/// The whole record, if it is still that of this reservation's job.
std::optional<Record> read_record(const os::Fd& file, const Reservation& reservation);

/// What names the reservation to its broker, or nothing.
std::string read_ticket(const os::Fd& file, const Reservation& reservation);

} // namespace drover::bridge

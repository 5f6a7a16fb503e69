#include "bridge/protocol/record.hpp"

#include <algorithm>

#include "os/files.hpp"

namespace drover::bridge {

std::optional<Record> parse_record(std::string_view content) {
    auto ready = take_message<Ready>(content);
    auto started = take_message<JobStarted>(content);
    if (!ready || !started)
        return std::nullopt;
    Record record{std::move(ready->connection), std::move(started->job), std::move(started->reservation),
                  std::move(started->tags)};
    const std::size_t length = record.reservation.length;
    record.reservation.ticket = content.size() < length ? "" : content.substr(0, length);
    content.remove_prefix(std::min(content.size(), length));
    // What follows the ticket may be left over from an earlier job.
    if (auto attempt = take_message<Attempt>(content);
        attempt && attempt->number == record.reservation.number)
        record.attempt = std::move(attempt);
    return record;
}

std::optional<Record> read_record(const os::Fd& file, const Reservation& reservation) {
    constexpr std::size_t room_for_messages = 96 << 10;
    if (!file || reservation.length > ticket_limit)
        return std::nullopt;
    auto record = parse_record(os::read_file(file.get(), reservation.length + room_for_messages));
    return record && record->reservation.number == reservation.number ? std::move(record) : std::nullopt;
}

std::string read_ticket(const os::Fd& file, const Reservation& reservation) {
    if (!reservation.ticket.empty() || reservation.length == 0)
        return reservation.ticket;
    auto record = read_record(file, reservation);
    return record ? std::move(record->reservation.ticket) : "";
}

} // namespace drover::bridge

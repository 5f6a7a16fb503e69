#include <cstdint>
#include <cstdlib>

#include "bridge/messages.hpp"

using namespace drover;

/// What is accepted from a worker stays within the bounds that the master relies on.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    const auto message = bridge::parse_message(text);
    if (message) {
        // A list of paused queues is acted on and dropped, so only the length of a line bounds it.
        const auto limit = message->type == bridge::Message::Type::paused ? size : 2000;
        if (message->text.size() > limit || message->memory < 0 || message->job.timeout < 0 ||
            message->job.attempt < 0)
            std::abort();
    }
    const auto record = bridge::parse_record(text);
    if (record && !record->reservation.ticket.empty() &&
        record->reservation.ticket.size() != record->reservation.length)
        std::abort();
    return 0;
}

#include <cstdint>
#include <cstdlib>

#include "control/protocol.hpp"

using namespace drover;

/// Whatever is accepted means the same after a round trip.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    if (const auto request = control::parse_request(text);
        request && control::parse_request(control::encode(*request)) != request)
        std::abort();
    if (const auto reply = control::parse_reply(text)) {
        const auto again = control::parse_reply(control::encode(*reply));
        if (!again || again->status != reply->status || again->text != reply->text)
            std::abort();
    }
    return 0;
}

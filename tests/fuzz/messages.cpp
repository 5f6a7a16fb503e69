#include <cstdint>
#include <cstdlib>

#include "base/text.hpp"
#include "bridge/protocol/record.hpp"
#include "bridge/protocol/schedule.hpp"

using namespace drover;

namespace {

/// Checks whichever of these fields a type of message has.
template <class Type>
bool is_bounded(const Type& message) {
    constexpr std::size_t longest_text = 2000;
    bool holds = true;
    if constexpr (requires { message.memory.peak; })
        holds = holds && message.memory.at_boot >= 0 && message.memory.peak >= 0 && message.memory.now >= 0;
    else if constexpr (requires { message.memory; })
        holds = holds && message.memory >= 0;
    if constexpr (requires { message.job; })
        holds = holds && message.job.timeout >= 0 && message.job.attempt >= 0;
    if constexpr (requires { message.text; })
        holds = holds && message.text.size() <= longest_text;
    if constexpr (requires { message.error; })
        holds = holds && message.error.size() <= longest_text;
    if constexpr (requires { message.stamp; })
        holds = holds && message.stamp.size() <= longest_text;
    if constexpr (requires { message.queue; })
        holds = holds && message.queue.size() <= longest_text;
    if constexpr (requires { message.report; })
        holds = holds && message.report.job_class.size() <= longest_text && message.report.group >= 0;
    return holds;
}

template <class... Types>
bool is_bounded(const std::variant<Types...>& message) {
    return std::visit([](const auto& alternative) { return is_bounded(alternative); }, message);
}

} // namespace

/// What is accepted from a worker stays within the bounds that the master relies on.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    const auto message = bridge::parse_message(text);
    if (message && !is_bounded(*message))
        std::abort();
    const auto report = bridge::parse_run_report(text);
    const auto* output = report ? std::get_if<policy::TaskOutput>(&*report) : nullptr;
    if (output && printable_lines(output->text) != output->text)
        std::abort();
    const auto record = bridge::parse_record(text);
    if (record && !record->reservation.ticket.empty() &&
        record->reservation.ticket.size() != record->reservation.length)
        std::abort();
    return 0;
}

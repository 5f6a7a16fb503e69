#include "bridge/channel.hpp"

#include "os/clock.hpp"

namespace drover::bridge {
namespace {

/// For each second. Empty jobs make about a tenth of this.
constexpr int message_limit = 100'000;
constexpr std::size_t byte_limit = 64 << 20;

template <class... Types>
bool is_one_of(const WorkerMessage* message) {
    return (std::get_if<Types>(message) || ...);
}

/// A message that does not come with every job or poll is rare, and may cost a line of the log.
int weight_of(const Message& message) {
    const bool is_routine =
        std::holds_alternative<ProbeMessage>(message) ||
        is_one_of<OnStandby, Idle, Popping, AsksForPermit, HeldJobs, ClassMissing, JobStarted, Attempt,
                  ReservationEnded, JobFinished>(std::get_if<WorkerMessage>(&message));
    return is_routine ? 1 : 100;
}

} // namespace

Channel::Channel(os::Loop& loop, std::unique_ptr<os::Stream> stream, OnMessage on_message, OnEnd on_end)
    : stream_(std::move(stream)), resume_(loop, [this] { stream_->pause(false); }),
      on_message_(std::move(on_message)), on_end_(std::move(on_end)) {
    stream_->on_ready([this] { read(1); });
}

void Channel::send(std::string_view line) {
    if (resume_.pending())
        resume_.start(0);
    stream_->send(line);
}

void Channel::pause_reading(Seconds span) {
    stream_->pause(true);
    resume_.within(span);
}

void Channel::read(int times) {
    std::string fault;
    for (int turn = 0; turn < times && fault.empty(); ++turn) {
        const bool got_more = stream_->fill();
        fault = handle_lines();
        if (!got_more)
            break;
    }
    if (!fault.empty() || stream_->ended()) {
        const auto on_end = on_end_; // the call may destroy this object
        on_end(fault);
    }
}

std::string Channel::handle_lines() {
    if (const Seconds now = os::now(); now - second_began_ >= 1) {
        second_began_ = now;
        messages_ = 0;
        bytes_ = 0;
    }
    while (const auto line = stream_->next_line()) {
        bytes_ += line->size();
        auto message = parse_message(*line);
        messages_ += message ? weight_of(*message) : 0;
        if (messages_ > message_limit || bytes_ > byte_limit)
            return "it floods its channel";
        if (!message || !on_message_(*message))
            return "it sent a message that Drover does not understand";
    }
    if (stream_->unread().size() > line_limit)
        return "it sent a message that is too long";
    return stream_->unsent() > unsent_limit_ ? "it does not read Drover's messages" : "";
}

} // namespace drover::bridge

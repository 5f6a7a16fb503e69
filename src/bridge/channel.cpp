#include "bridge/channel.hpp"

#include "os/clock.hpp"

namespace drover::master {
namespace {

/// For each second. Empty jobs make about a tenth of this.
constexpr int message_limit = 100'000;
constexpr std::size_t byte_limit = 64 << 20;

/// What is not part of a worker's every turn is rare, and may cost a line of the log.
int weight_of(bridge::Message::Type type) {
    using Type = bridge::Message::Type;
    return type == Type::job || type == Type::done || type == Type::idle || type == Type::waiting ||
                   type >= Type::depth || type == Type::settled || type == Type::attempt ||
                   type == Type::popping
               ? 1
               : 100;
}

} // namespace

Channel::Channel(os::Loop& loop, std::unique_ptr<os::Stream> stream, Hear hear,
                 std::function<void(const std::string&)> on_end)
    : stream_(std::move(stream)), resume_(loop, [this] { stream_->pause(false); }), hear_(std::move(hear)),
      on_end_(std::move(on_end)) {
    stream_->on_ready([this] { read(1); });
}

void Channel::send(std::string_view line) {
    if (resume_.pending())
        resume_.start(0);
    stream_->send(line);
}

void Channel::rest(Seconds span) {
    stream_->pause(true);
    resume_.within(span);
}

void Channel::read(int times) {
    std::string fault;
    for (bool more = true; more && fault.empty(); more = more && --times > 0) {
        more = stream_->fill();
        fault = hear_lines();
    }
    if (!fault.empty() || stream_->ended()) {
        const auto on_end = on_end_;
        on_end(fault);
    }
}

std::string Channel::hear_lines() {
    if (const Seconds now = os::now(); now - second_began_ >= 1) {
        second_began_ = now;
        messages_ = 0;
        bytes_ = 0;
    }
    while (const auto line = stream_->next_line()) {
        bytes_ += line->size();
        auto message = bridge::parse_message(*line);
        messages_ += message ? weight_of(message->type) : 0;
        if (messages_ > message_limit || bytes_ > byte_limit)
            return "it floods its channel";
        if (!message || !hear_(*message))
            return "it sent what the bridge never sends";
    }
    if (stream_->unread().size() > bridge::line_limit)
        return "it sent a line without end";
    return stream_->unsent() > unsent_limit ? "it does not read its channel" : "";
}

} // namespace drover::master

#pragma once

#include <memory>

#include "bridge/protocol/messages.hpp"
#include "os/sockets/stream.hpp"

namespace drover::bridge {

/// The master's end of a PHP process's connection. It ends at the first thing that the bridge would not do.
class Channel {
public:
    /// Returns false for a message that is impossible at this point.
    using OnMessage = std::function<bool(Message&)>;
    /// It may destroy the channel. It is given the fault, or nothing if the other end just closed.
    using OnEnd = std::function<void(const std::string& fault)>;

    Channel(os::Loop& loop, std::unique_ptr<os::Stream> stream, OnMessage on_message, OnEnd on_end);

    void send(std::string_view line);
    /// Lets messages gather for `span`, or until the next send(), in place of a wake-up for each.
    void pause_reading(Seconds span);
    /// Takes in all that has been written so far.
    void drain() { read(8); }
    /// By default the other end is cut off if it leaves more than one line's limit unread.
    void allow_any_backlog() { unsent_limit_ = SIZE_MAX; }

    [[nodiscard]] const os::Stream& stream() const { return *stream_; }

private:
    void read(int times);
    /// Gives the fault, if it finds one.
    std::string handle_lines();

    std::unique_ptr<os::Stream> stream_;
    os::Timer resume_;
    OnMessage on_message_;
    OnEnd on_end_;
    std::size_t unsent_limit_ = line_limit;
    Seconds second_began_ = long_ago;
    int messages_ = 0;
    std::size_t bytes_ = 0;
};

/// Accepts the messages of one kind of process, such as WorkerMessage. `handler` must take each type of them,
/// or this does not compile.
template <class Messages, class Handler>
Channel::OnMessage dispatch_to(Handler handler) {
    return [handler](Message& message) {
        auto* expected = std::get_if<Messages>(&message);
        return expected != nullptr && std::visit(handler, *expected);
    };
}

} // namespace drover::bridge

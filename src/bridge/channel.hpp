#pragma once

#include <memory>

#include "bridge/messages.hpp"
#include "os/sockets/stream.hpp"

namespace drover::master {

/// The master's end of a PHP process's connection. It ends at the first thing that the bridge would not do.
class Channel {
public:
    /// Returns false for a message that is impossible at this point.
    using Hear = std::function<bool(bridge::Message&)>;

    /// `on_end` may destroy the channel. It is given the fault, or nothing if the other end just closed.
    Channel(os::Loop& loop, std::unique_ptr<os::Stream> stream, Hear hear,
            std::function<void(const std::string& fault)> on_end);

    void send(std::string_view line);
    /// Lets messages gather for `span`, or until the next send(), in place of a wake-up for each.
    void rest(Seconds span);
    /// Hears all that has been written so far.
    void drain() { read(8); }
    /// The other end is cut off if it leaves more than this unread.
    std::size_t unsent_limit = bridge::line_limit;

    [[nodiscard]] const os::Stream& stream() const { return *stream_; }

private:
    void read(int times);
    std::string hear_lines();

    std::unique_ptr<os::Stream> stream_;
    os::Timer resume_;
    Hear hear_;
    std::function<void(const std::string&)> on_end_;
    Seconds second_began_ = long_ago;
    int messages_ = 0;
    std::size_t bytes_ = 0;
};

} // namespace drover::master

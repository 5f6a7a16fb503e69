#include "os/sockets/stream.hpp"

#include <array>
#include <utility>

#include <sys/socket.h>

namespace drover::os {

Stream::Stream(Loop& loop, Fd fd, Callback on_ready, std::string unread)
    : fd_(std::move(fd)), on_ready_(std::move(on_ready)), watch_(loop, fd_.get(), [this] { handle_ready(); }),
      in_(std::move(unread)) {}

void Stream::handle_ready() {
    flush();
    update_watch();
    // The callback is copied because it may replace itself or destroy the stream.
    const auto callback = on_ready_;
    callback();
}

void Stream::update_watch() {
    watch_.want(!ended_ && !paused_, !ended_ && !out_.empty());
}

void Stream::pause(bool paused) {
    if (std::exchange(paused_, paused) != paused)
        update_watch();
}

bool Stream::fill() {
    in_.erase(0, taken_);
    searched_ -= taken_;
    taken_ = 0;
    constexpr std::size_t idle_capacity_limit = 4096;
    if (in_.empty() && in_.capacity() > idle_capacity_limit)
        in_.shrink_to_fit();
    std::array<char, 65536> chunk; // NOLINT(cppcoreguidelines-pro-type-member-init)
    const auto got = read(fd_.get(), chunk.data(), chunk.size());
    if (got > 0) {
        in_.append(chunk.data(), static_cast<std::size_t>(got));
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        ended_ = true;
        if (got < 0 && error_ == 0)
            error_ = errno;
        watch_.want(false, false);
    }
    return got > 0;
}

std::optional<std::string_view> Stream::next_line() {
    const auto end = in_.find('\n', searched_);
    if (end == std::string::npos) {
        searched_ = in_.size();
        return std::nullopt;
    }
    searched_ = end + 1;
    const auto start = std::exchange(taken_, searched_);
    return std::string_view(in_).substr(start, end - start);
}

std::string Stream::take_unread() {
    std::string rest(unread());
    taken_ = in_.size();
    searched_ = in_.size();
    return rest;
}

void Stream::send(std::string_view data) {
    const bool was_empty = out_.empty();
    out_ += data;
    if (was_empty)
        flush();
}

void Stream::flush() {
    if (out_.empty())
        return;
    const auto sent = ::send(fd_.get(), out_.data(), out_.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
        out_.erase(0, static_cast<std::size_t>(sent));
    } else if (errno != EAGAIN && errno != EINTR) {
        // What the peer wrote before it went is still to be read, so the end is left for fill() to find.
        if (error_ == 0)
            error_ = errno;
        out_.clear();
    }
    update_watch();
}

} // namespace drover::os

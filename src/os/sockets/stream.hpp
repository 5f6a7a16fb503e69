#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "os/fd.hpp"
#include "os/loop.hpp"

namespace drover::os {

/// A non-blocking socket with a buffer each way. The owner pulls from it when called back, so it is free to
/// destroy the stream at any point.
class Stream {
public:
    Stream(Loop& loop, Fd fd, Callback on_ready, std::string unread = {});
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream() = default;

    void on_ready(Callback callback) { on_ready_ = std::move(callback); }

    /// While paused it calls back only to write.
    void pause(bool paused);

    /// Reads once, so that no peer can keep the loop to itself. False if nothing came.
    bool fill();
    /// Valid until the next fill().
    std::optional<std::string_view> next_line();
    [[nodiscard]] std::string_view unread() const { return std::string_view(in_).substr(taken_); }
    std::string take_unread();

    void send(std::string_view data);
    [[nodiscard]] std::size_t unsent() const { return out_.size(); }

    /// The peer has closed, or the socket has failed with error().
    [[nodiscard]] bool ended() const { return ended_; }
    [[nodiscard]] int error() const { return error_; }
    [[nodiscard]] int fd() const { return fd_.get(); }

private:
    void handle_ready();
    void update_watch();
    void flush();

    Fd fd_;
    Callback on_ready_;
    Watch watch_;
    std::string in_;
    std::size_t taken_ = 0;
    std::size_t searched_ = 0; ///< No line ends between taken_ and here.
    std::string out_;
    bool ended_ = false;
    bool paused_ = false;
    int error_ = 0;
};

} // namespace drover::os

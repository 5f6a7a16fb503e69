#pragma once

#include <string>

#include "base/units.hpp"

namespace drover::os {

/// systemd's notification protocol. Without NOTIFY_SOCKET it does nothing.
class Notifier {
public:
    Notifier();

    void ready() const { send("READY=1"); }
    void reloading() const;
    void stopping();
    /// Call at least once in each interval(): it pings the watchdog, extends systemd's stop timeout while
    /// stopping, and updates the status line.
    void heartbeat(const std::string& status, Seconds now);
    [[nodiscard]] bool active() const { return !socket_.empty(); }
    /// The longest that heartbeat() may be left uncalled.
    [[nodiscard]] Seconds interval() const { return interval_; }

private:
    void send(const std::string& message) const;

    std::string socket_;
    bool watchdog_ = false;
    bool stopping_ = false;
    Seconds interval_ = 5;
    Seconds last_beat_ = long_ago;
    std::string status_;
};

} // namespace drover::os

#include "os/notify.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "os/clock.hpp"
#include "os/sockets/unix_socket.hpp"

namespace drover::os {
namespace {

constexpr double beats_per_watchdog_period = 4;
constexpr Seconds shortest_beat_interval = 0.01;

} // namespace

Notifier::Notifier() {
    if (const char* socket = std::getenv("NOTIFY_SOCKET"))
        socket_ = socket;
    const char* microseconds = std::getenv("WATCHDOG_USEC");
    const char* pid = std::getenv("WATCHDOG_PID");
    watchdog_ = microseconds != nullptr && (pid == nullptr || pid == std::to_string(getpid()));
    if (watchdog_) {
        const Seconds period = std::strtod(microseconds, nullptr) / 1e6;
        interval_ = std::clamp(period / beats_per_watchdog_period, shortest_beat_interval, interval_);
    }
}

void Notifier::reloading() const {
    send(fmt::format("RELOADING=1\nMONOTONIC_USEC={:.0f}", now() * 1e6));
}

void Notifier::stopping() {
    if (stopping_)
        return;
    stopping_ = true;
    send("STOPPING=1\nEXTEND_TIMEOUT_USEC=30000000");
}

void Notifier::heartbeat(const std::string& status, Seconds now) {
    if (now - last_beat_ < std::min(interval_, 1.0) / 2)
        return;
    last_beat_ = now;
    std::string message = stopping_ ? "EXTEND_TIMEOUT_USEC=30000000\n" : "";
    if (watchdog_)
        message += "WATCHDOG=1\n";
    if (status != status_)
        message += "STATUS=" + status;
    status_ = status;
    if (!message.empty())
        send(message);
}

void Notifier::send(const std::string& message) const {
    if (!active())
        return;
    try {
        const Fd fd = connect_to(socket_, SOCK_DGRAM | SOCK_NONBLOCK);
        ::send(fd.get(), message.data(), message.size(), MSG_NOSIGNAL);
    } catch (const std::system_error&) { // systemd is busy or gone, and the next beat tries again
    }
}

} // namespace drover::os

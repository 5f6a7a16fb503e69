#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "support/child.hpp"

namespace e2e {

/// A loopback port that no other test takes, even while nothing listens on it.
class Port {
public:
    Port();
    int number = 0;

private:
    os::Fd claim_;
};

class Redis {
public:
    Redis(std::string directory, Words options = {}, std::string password = "");

    /// Returns once its log has these words.
    void start(const std::string& until = "Ready to accept");
    /// As a crash would.
    void kill() { server_.reset(); }
    std::string command(const Words& words) const;
    [[nodiscard]] long number(const Words& words) const { return std::stol(command(words)); }
    /// One figure of INFO, such as `used_memory:`; 0 if it is not there.
    [[nodiscard]] long info(const std::string& label) const;
    [[nodiscard]] int port() const { return port_.number; }

private:
    Port port_;
    std::string directory_;
    Words options_;
    std::string password_;
    std::unique_ptr<Child> server_;
};

/// Stands between Redis and its clients, as a load balancer or a firewall does.
class Proxy {
public:
    explicit Proxy(int first_target);

    [[nodiscard]] int port() const { return port_.number; }
    /// The connections that exist now stay open, and pass nothing on.
    void silence() { ++era_; }

    std::atomic<int> target; ///< For new connections.
    std::atomic<int> delay_ms = 0;

private:
    void relay(const std::stop_token& stop);

    Port port_;
    os::Fd listener_;
    std::atomic<int> era_ = 0;
    std::jthread thread_;
};

} // namespace e2e

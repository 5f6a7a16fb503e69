#pragma once

#include <map>

#include "queues/redis/connection.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::queues {

/// The servers that are left to a probe because the master's own TLS fails there. PHP accepts some
/// certificates and files that the master does not. One connection keeps trying each, and ends its fallback
/// once it is up.
class TlsFallbacks {
public:
    /// An address, and the user whose rights open its files.
    using Server = std::pair<RedisAddress, uid_t>;

    TlsFallbacks(os::Loop& loop, telemetry::EventLog& events) : loop_(loop), events_(events) {}

    [[nodiscard]] bool contains(const Server& server) const { return trials_.contains(server); }
    void begin(const RedisAddress& address, const Account& user, const std::string& error);
    /// Ends those that work again, or that `is_used` rejects. Returns whether any has ended.
    bool review(const std::function<bool(const Server&)>& is_used);

private:
    os::Loop& loop_;
    telemetry::EventLog& events_;
    std::map<Server, std::unique_ptr<RedisConnection>> trials_;
};

} // namespace drover::queues

#pragma once

#include "bridge/queue_connection.hpp"
#include "queues/probe/probe_client.hpp"
#include "queues/redis/redis_client.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::queues {

/// Redis with TLS, for one connection of an app. PHP accepts some certificates and files that the master does
/// not, so a probe stands in for as long as the master's own TLS fails.
class TlsClient final : public Client {
public:
    using OpenProbe = std::function<std::unique_ptr<ProbeClient>(const Handlers&)>;

    TlsClient(os::Loop& loop, telemetry::EventLog& events, std::string label,
              const bridge::QueueConnection& connection, const Account& user, OpenProbe open_probe,
              Handlers handlers);

    void watch(const Interest& interest) override;
    void add(const std::string& key) override;
    void remove(const std::string& key) override;
    void recheck(const std::string& key) override { active().recheck(active_key(key)); }
    [[nodiscard]] bool is_tracking() const override { return own_.is_tracking(); }
    [[nodiscard]] std::string search_error() const override { return active().search_error(); }
    [[nodiscard]] bool can_renew() const override { return active().can_renew(); }
    void renew(const std::string& key, const std::string& ticket, Seconds retry_after,
               std::function<bool()> wanted) override {
        active().renew(active_key(key), ticket, retry_after, std::move(wanted));
    }
    [[nodiscard]] bool can_hand_back(std::size_t size) const override { return active().can_hand_back(size); }
    void hand_back(HandBack job) override;
    [[nodiscard]] bool is_handing_back() const override { return active().is_handing_back(); }

private:
    [[nodiscard]] Client& active() { return probe_ ? static_cast<Client&>(*probe_) : own_; }
    [[nodiscard]] const Client& active() const { return probe_ ? static_cast<const Client&>(*probe_) : own_; }
    /// A probe knows a queue by its name alone.
    [[nodiscard]] std::string active_key(const std::string& key) const {
        return probe_ ? key.substr(prefix_.size()) : key;
    }
    Handlers own_handlers();
    Handlers probe_handlers();
    void watch_with_probe();
    void review();
    void open_probe();
    void close_probe();

    telemetry::EventLog& events_;
    std::string label_; ///< Of the server and the app, for the log.
    std::string prefix_;
    OpenProbe open_probe_;
    Handlers handlers_;
    os::Timer review_;
    RedisClient own_;
    std::unique_ptr<ProbeClient> probe_;
    Interest interest_;
};

} // namespace drover::queues

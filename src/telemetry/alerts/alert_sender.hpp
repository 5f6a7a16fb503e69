#pragma once

#include "os/processes/child.hpp"
#include "policy/alerts.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::telemetry {

/// A webhook or a command.
struct AlertReceiver {
    std::string app; ///< Empty for one of the top level. An app's command runs as that app's user.
    std::string webhook;
    std::vector<std::string> command;

    [[nodiscard]] bool is_webhook() const { return command.empty(); }
    bool operator<(const AlertReceiver& other) const {
        return std::tie(app, webhook, command) < std::tie(other.app, other.webhook, other.command);
    }
};

/// Delivers notices to one receiver, in order. Each try is a process, so a slow receiver delays only its own
/// notices.
class AlertSender {
public:
    AlertSender(AlertReceiver receiver, const policy::Host& host, EventLog& events, os::Reaper& reaper);

    void send(const policy::Notice& notice);
    [[nodiscard]] bool is_idle() const { return waiting_.empty(); }

private:
    using Fields = std::map<std::string, std::string>;

    /// Nothing once the command is no longer its app's: it must not pass to any other user.
    [[nodiscard]] std::optional<config::Launch> find_launch() const;
    void start();
    void ended(const std::string& failure);

    AlertReceiver receiver_;
    const policy::Host& host_;
    EventLog& events_;
    os::Reaper& reaper_;
    std::deque<Fields> waiting_; ///< The first is under way.
    std::optional<os::Child> child_;
    os::Timer retry_;
    int tries_ = 0;
};

} // namespace drover::telemetry

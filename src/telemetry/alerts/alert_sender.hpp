#pragma once

#include "os/processes/child.hpp"
#include "policy/alerts.hpp"

namespace drover::master {

/// Delivers notices to one webhook or command, in order. Each try is a process, so a slow receiver delays
/// only its own notices.
class AlertSender {
public:
    /// With no command, `webhook` is the receiver. A command of an app runs as that app's user.
    AlertSender(Context& context, std::string app, std::string webhook, std::vector<std::string> command);

    void send(const policy::Notice& notice);
    [[nodiscard]] bool is_idle() const { return waiting_.empty(); }

private:
    /// Nothing once the command is no longer its app's: it must not pass to any other user.
    [[nodiscard]] std::optional<config::Launch> find_launch() const;
    void start();
    void ended(const std::string& failure);

    Context& context_;
    std::string app_;
    std::string webhook_;
    std::vector<std::string> command_;
    std::deque<std::map<std::string, std::string>> waiting_; ///< The first is under way.
    std::unique_ptr<Errand> errand_;
    os::Timer retry_;
    int tries_ = 0;
};

} // namespace drover::master

#pragma once

#include "queues/brokers.hpp"
#include "telemetry/alerts/alert_sender.hpp"

namespace drover::master {

/// Samples the host for the figures, and raises alerts.
class Monitor {
public:
    Monitor(Context& context, const Brokers& brokers, const policy::Programs& programs)
        : context_(context), brokers_(brokers), programs_(programs) {}

    /// Call after each plan.
    void review(Seconds now);
    [[nodiscard]] bool is_sending() const;

    config::Alerts settings; ///< The top level's.
    policy::Alerts alerts;

private:
    void note_scaling(const policy::App& app, policy::Pool& pool);
    void sample(const policy::App& app, const policy::Pool& pool, Seconds now);
    void announce(const policy::Notice& notice);

    Context& context_;
    const Brokers& brokers_;
    const policy::Programs& programs_;
    std::map<std::tuple<std::string, std::string, std::vector<std::string>>, AlertSender> senders_;
    Seconds sampled_at_ = long_ago;
    Seconds tidied_at_ = long_ago;
};

} // namespace drover::master

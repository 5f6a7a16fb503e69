#pragma once

#include "bridge/channel.hpp"
#include "bridge/channel_registry.hpp"
#include "os/processes/child.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::queues {

/// How a probe is started.
struct ProbePlan {
    std::string app;
    config::Launch launch;
    std::string bridge_script;
    std::vector<std::string> arguments; ///< The connection, and the pool's `args`.
    Seconds boot_timeout = 0;
};

/// One run of a probe. It is killed, with what it has started, when this is destroyed.
class ProbeProcess {
public:
    /// It may destroy the process.
    using OnEnd = std::function<void(const std::string& how)>;

    /// With `light` it boots no app. Throws std::system_error.
    ProbeProcess(const ProbePlan& plan, const std::optional<bridge::LightProbeSettings>& light,
                 const telemetry::EventLog& events, os::Reaper& reaper, bridge::ChannelRegistry& channels,
                 bridge::Channel::OnMessage on_message, OnEnd on_end);

    /// Does nothing until the process has attached.
    void send(std::string_view line);
    /// What it prints from here on goes to the log, and is no longer kept for an error.
    void booted() { lines_.end_boot(); }
    /// Whether it has grown well past what it held after its first answers.
    bool has_leaked();

private:
    bool attach(const bridge::IncomingChannel& incoming);
    void channel_ended(const std::string& fault);
    void ended(const std::string& how);

    os::Loop& loop_;
    bridge::Channel::OnMessage on_message_;
    OnEnd on_end_;
    telemetry::OutputLines lines_;
    bridge::ChannelRegistry::Registration awaited_;
    std::unique_ptr<bridge::Channel> channel_;
    std::unique_ptr<os::Child> child_;
    Bytes first_memory_ = 0;
    Seconds measured_at_ = long_ago;
};

} // namespace drover::queues

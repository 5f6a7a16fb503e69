#pragma once

#include "bridge/channel.hpp"
#include "control/server.hpp"
#include "master/context.hpp"
#include "telemetry/log/output_lines.hpp"

namespace drover::master {

class ProbeProcess;

/// The probes' processes, until they are reaped.
class ProbeProcesses {
public:
    /// False if the token is not a probe's.
    bool attach(control::Server& server, const control::Caller& caller, const std::string& token);
    void reaped(pid_t pid, int wait_status);
    [[nodiscard]] bool empty() const { return by_pid_.empty(); }

private:
    friend ProbeProcess;
    std::map<pid_t, ProbeProcess*> by_pid_; ///< Null for one that has been killed.
};

/// One run of a probe. It is killed, with what it has started, when this goes.
class ProbeProcess {
public:
    struct Plan {
        std::string app;
        config::Launch launch;
        std::vector<std::string> arguments; ///< The connection, and the pool's `args`.
        Seconds boot_timeout = 0;
    };

    /// `on_end` may destroy it. Throws std::system_error.
    ProbeProcess(Context& context, ProbeProcesses& all, const Plan& plan, Channel::Hear hear,
                 std::function<void(const std::string& how)> on_end);
    ~ProbeProcess();
    ProbeProcess(const ProbeProcess&) = delete;
    ProbeProcess& operator=(const ProbeProcess&) = delete;

    void send(std::string_view line);
    /// Whether it has grown well past what it held after its first answers.
    bool has_leaked();

private:
    friend ProbeProcesses;
    void end(const std::string& how);

    Context& context_;
    ProbeProcesses& all_;
    std::string token_ = make_token();
    uid_t uid_;
    Channel::Hear hear_;
    std::function<void(const std::string&)> on_end_;
    Lines lines_;
    std::unique_ptr<Output> output_;
    std::unique_ptr<Channel> channel_;
    pid_t pid_ = 0;
    bool attached_ = false;
    Bytes first_memory_ = 0;
    Seconds measured_at_ = long_ago;
};

} // namespace drover::master

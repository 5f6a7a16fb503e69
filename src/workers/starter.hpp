#pragma once

#include "workers/exit_handler.hpp"

namespace drover::workers {

/// Starts a worker's process, by a fork from a template or the plain way, and sets it up once it has
/// connected.
class Starter {
public:
    /// `cgroup` is the master's own, or empty.
    Starter(const policy::Host& host, telemetry::EventLog& events, os::Reaper& reaper,
            const bridge::RuntimeDirectory& runtime, bridge::ChannelRegistry& channels, Templates& templates,
            MessageHandler& messages, ExitHandler& exits, const std::string& cgroup);

    /// A start that fails is reported as the worker's end.
    void start(WorkerProcess& worker);
    /// Takes on a process that runs already. `output` may be empty, and is then opened by its name. Throws
    /// std::system_error.
    void adopt(WorkerProcess& worker, os::Fd output);

private:
    void open_files(WorkerProcess& worker, os::Fd output);
    void start_plain(WorkerProcess& worker);
    void fail(WorkerProcess& worker, const std::string& why);
    [[nodiscard]] os::Child::Options child_options(WorkerProcess& worker);
    void take_on(WorkerProcess& worker, const os::Process& process);

    bool attach(WorkerProcess& worker, const bridge::IncomingChannel& incoming);
    void set_priority(WorkerProcess& worker, pid_t php);
    void write_process_file(const WorkerProcess& worker);

    const policy::Host& host_;
    telemetry::EventLog& events_;
    os::Reaper& reaper_;
    const bridge::RuntimeDirectory& runtime_;
    bridge::ChannelRegistry& channels_;
    Templates& templates_;
    MessageHandler& messages_;
    ExitHandler& exits_;
    std::string cgroups_; ///< Where each worker gets one, if that is delegated to us.
};

} // namespace drover::workers

#pragma once

#include "bridge/runtime_directory.hpp"
#include "os/ticker.hpp"
#include "schedule/run_process.hpp"
#include "workers/templates.hpp"

namespace drover::schedule {

/// Brings a run's process as far as its call to the master. A run that cannot start is given an `exit`.
class RunStarter {
public:
    /// The run's process is known, and waits for its order.
    using OnAttached = std::function<void(RunProcess&)>;

    RunStarter(os::Ticker& ticker, os::Reaper& reaper, const bridge::RuntimeDirectory& runtime,
               bridge::ChannelRegistry& channels, workers::Templates& templates, OnAttached on_attached);

    /// It forks only from a template that workers have started, so that no template stays for its sake.
    void start(RunProcess& run, const policy::App& app, const policy::Generation& generation);
    /// Takes on one that is running already. `output` may be empty. Throws std::system_error.
    void adopt(RunProcess& run, os::Fd output);
    /// Notes its end, and accepts no process for it any more.
    void process_ended(RunProcess& run, const std::string& failure);

private:
    void open_files(RunProcess& run, os::Fd output);
    void start_plain(RunProcess& run);
    bool attach(RunProcess& run, const bridge::IncomingChannel& incoming);
    os::Child::Options child_options(RunProcess& run);

    os::Ticker& ticker_;
    os::Reaper& reaper_;
    const bridge::RuntimeDirectory& runtime_;
    bridge::ChannelRegistry& channels_;
    workers::Templates& templates_;
    OnAttached on_attached_;
};

} // namespace drover::schedule

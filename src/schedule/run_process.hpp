#pragma once

#include "bridge/channel_registry.hpp"
#include "os/processes/child.hpp"
#include "os/processes/process.hpp"
#include "policy/schedule/state.hpp"
#include "telemetry/log/output_lines.hpp"

namespace drover::schedule {

/// What is known of a run's process, as plain data that an upgrade carries over.
struct RunInfo {
    std::string token;
    std::string app;
    Account user;
    std::string release;
    os::Process process;             ///< Its pid is 0 until its fork has attached.
    bool is_child = true;            ///< Else an earlier master's, whose end only /proc shows.
    std::int64_t report_read = 0;    ///< In bytes.
    std::optional<std::string> exit; ///< Once it has ended: how, or empty after a status of 0.
};

/// For a command that waits until its run is over.
using Answer = std::shared_ptr<std::optional<policy::Result>>;

struct RunProcess : RunInfo {
    telemetry::OutputLines lines;
    config::Launch launch; ///< Until it has attached, as are the next two.
    std::vector<std::string> arguments;
    bridge::ChannelRegistry::Registration awaited;
    std::string template_token;          ///< Empty if it was started the plain way.
    std::unique_ptr<os::Stream> channel; ///< Only carries its order.
    std::unique_ptr<os::Child> child;
    std::unique_ptr<os::OutputReader> output;
    int output_kept_by = 0; ///< See OutputKeeper::keep().
    os::Fd report;
    std::map<int, std::vector<os::Process>> task_processes; ///< By the task's number, as last seen.
    std::optional<Seconds> killed_at;
    Answer answer;
};

/// By token. A run's address stays the same for as long as it is in here.
using RunProcesses = std::map<std::string, RunProcess>;

} // namespace drover::schedule

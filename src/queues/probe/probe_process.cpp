#include "queues/probe/probe_process.hpp"

#include <algorithm>
#include <csignal>

#include "bridge/command.hpp"
#include "os/clock.hpp"
#include "os/processes/process.hpp"

namespace drover::master {

bool ProbeProcesses::attach(control::Server& server, const control::Caller& caller,
                            const std::string& token) {
    const auto found = std::ranges::find_if(
        by_pid_, [&](const auto& entry) { return entry.second && entry.second->token_ == token; });
    if (found == by_pid_.end() || found->second->uid_ != caller.peer.uid ||
        std::exchange(found->second->attached_, true))
        return false;
    ProbeProcess* probe = found->second;
    probe->channel_ = std::make_unique<Channel>(
        probe->context_.loop, server.take(caller),
        [probe](bridge::Message& message) {
            if (message.type == bridge::Message::Type::answer)
                probe->lines_.end_boot();
            return probe->hear_(message);
        },
        [probe](const std::string& fault) {
            // After a plain close, its exit tells more.
            probe->channel_.reset();
            if (!fault.empty())
                probe->end("is cut off: " + fault);
        });
    // It is asked one thing at a time, and that can hold a whole payload.
    probe->channel_->unsent_limit = SIZE_MAX;
    probe->send(bridge::plain_order("attached"));
    return true;
}

void ProbeProcesses::reaped(pid_t pid, int wait_status) {
    const auto node = by_pid_.extract(pid);
    if (!node || !node.mapped())
        return;
    node.mapped()->pid_ = 0;
    node.mapped()->end(os::describe_exit(wait_status));
}

ProbeProcess::ProbeProcess(Context& context, ProbeProcesses& all, const Plan& plan, Channel::Hear hear,
                           std::function<void(const std::string&)> on_end)
    : context_(context), all_(all), uid_(plan.launch.user.uid), hear_(std::move(hear)),
      on_end_(std::move(on_end)), lines_(context.log, plan.app, "", true) {
    auto [ours, theirs] = make_output_pipe();
    output_ = std::make_unique<Output>(context.loop, std::move(ours),
                                       [this](pid_t, auto bytes) { lines_.add(bytes); });
    // The title must not match a search for `queue:work`.
    auto command = bridge::probe_command(plan.launch, context.runtime.bridge_script(), token_,
                                         "drover: probe of " + plan.app + " for " + plan.arguments.at(0),
                                         plan.arguments);
    command.output = theirs.get();
    pid_ = os::spawn(command);
    lines_.set_pid(pid_);
    all_.by_pid_[pid_] = this;
}

ProbeProcess::~ProbeProcess() {
    if (pid_ == 0)
        return;
    // Unreaped, its pid is still its own. It may not have made its session yet.
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);
    all_.by_pid_[pid_] = nullptr;
}

void ProbeProcess::send(std::string_view line) {
    if (channel_)
        channel_->send(line);
}

void ProbeProcess::end(const std::string& how) {
    output_->drain();
    const auto words = lines_.take_boot_text();
    const auto on_end = on_end_;
    on_end(words.empty() ? how : how + ": " + words);
}

bool ProbeProcess::has_leaked() {
    if (os::now() - measured_at_ < 1)
        return false;
    measured_at_ = os::now();
    const Bytes memory = os::anonymous_memory(pid_);
    first_memory_ = first_memory_ == 0 ? memory : first_memory_;
    return memory > first_memory_ + 64 * megabyte;
}

} // namespace drover::master

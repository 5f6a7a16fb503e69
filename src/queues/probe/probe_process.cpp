#include "queues/probe/probe_process.hpp"

#include "bridge/command.hpp"
#include "bridge/protocol/orders.hpp"
#include "os/clock.hpp"
#include "os/processes/process.hpp"
#include "os/random.hpp"

namespace drover::queues {
namespace {

constexpr Bytes leak_limit = 64 * megabyte;

} // namespace

ProbeProcess::ProbeProcess(const ProbePlan& plan, const std::optional<bridge::LightProbeSettings>& light,
                           const telemetry::EventLog& events, os::Reaper& reaper,
                           bridge::ChannelRegistry& channels, bridge::Channel::OnMessage on_message,
                           OnEnd on_end)
    : loop_(reaper.loop()), on_message_(std::move(on_message)), on_end_(std::move(on_end)),
      lines_(events.lines_of({plan.app}, true)) {
    const auto token = os::random_token();
    awaited_ = channels.await(token, plan.launch.user.uid,
                              [this](const auto& incoming) { return attach(incoming); });
    const auto title = "drover: probe of " + plan.app + " for " + plan.arguments.at(0);
    const auto command = light ? bridge::light_probe_command(plan.launch, plan.bridge_script, token, title,
                                                             light->extension_directory)
                               : bridge::helper_command(plan.launch, plan.bridge_script, token,
                                                        {"probe", title, plan.arguments});
    const os::Child::Options options{.on_exit = [this](const os::Exit& exit) { ended(exit.describe()); },
                                     .on_output = [this](std::string_view bytes) { lines_.add(bytes); }};
    child_ = std::make_unique<os::Child>(reaper, command, options);
    lines_.set_pid(child_->pid());
}

bool ProbeProcess::attach(const bridge::IncomingChannel& incoming) {
    awaited_.reset();
    channel_ = std::make_unique<bridge::Channel>(loop_, incoming.take(), on_message_,
                                                 [this](const auto& fault) { channel_ended(fault); });
    // It is asked one thing at a time, and that can hold a whole payload.
    channel_->allow_any_backlog();
    channel_->send(bridge::attached_order());
    return true;
}

void ProbeProcess::channel_ended(const std::string& fault) {
    channel_.reset();
    // If it has only closed the channel, its exit follows and tells more.
    if (!fault.empty())
        ended("is cut off: " + fault);
}

void ProbeProcess::send(std::string_view line) {
    if (channel_)
        channel_->send(line);
}

void ProbeProcess::ended(const std::string& how) {
    child_->drain_output();
    const auto words = lines_.take_boot_text();
    const auto on_end = on_end_; // the call may destroy this object
    const auto fate = how.starts_with("killed") ? "was " + how : how;
    on_end(words.empty() ? fate : fate + ": " + words);
}

bool ProbeProcess::has_leaked() {
    if (os::now() - measured_at_ < 1)
        return false;
    measured_at_ = os::now();
    const Bytes memory = os::anonymous_memory(child_->pid());
    if (first_memory_ == 0)
        first_memory_ = memory;
    return memory > first_memory_ + leak_limit;
}

} // namespace drover::queues

#include "master/upgrade/upgrade.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>

#include "base/text.hpp"
#include "master/commands/targets.hpp"
#include "os/clock.hpp"
#include "os/paths/path_writers.hpp"
#include "os/processes/spawn.hpp"

namespace drover::master {
namespace {

constexpr Seconds trial_timeout = 10;
constexpr Seconds patience = 60;
/// For how long, in each five seconds, workers are not started.
constexpr Seconds longest_hold = 2;

void keep_across_exec(const std::vector<int>& descriptors, bool keep) {
    for (const int fd : descriptors)
        fcntl(fd, F_SETFD, keep ? 0 : FD_CLOEXEC);
}

} // namespace

void execute_master(const std::string& binary, int binary_fd, const Handover& handover, int state) {
    auto kept = handover.descriptors();
    kept.push_back(state);
    std::vector<char*> argv;
    for (const auto& argument : handover.settings.arguments)
        argv.push_back(const_cast<char*>(argument.c_str()));
    argv.push_back(nullptr);
    keep_across_exec(kept, true);
    setenv(handover_variable, std::to_string(state).c_str(), 1);
    if (binary_fd >= 0)
        fexecve(binary_fd, argv.data(), environ);
    else
        execv(binary.c_str(), argv.data());
    const int error = errno;
    unsetenv(handover_variable);
    keep_across_exec(kept, false);
    throw std::system_error(error, std::generic_category(), "execute " + binary);
}

Upgrade::Upgrade(Parts& parts, Commands& commands, control::Server& server, const control::Caller& caller,
                 std::string binary)
    : parts_(parts), commands_(commands), server_(server), caller_(caller), binary_(std::move(binary)),
      began_(os::now()) {}

Handover Upgrade::pack() const {
    const Context& context = parts_.context;
    Handover handover{context.settings,
                      context.host,
                      {},
                      parts_.brokers.known(),
                      parts_.crew.templates().outputs(),
                      parts_.pauses.names,
                      DROVER_VERSION,
                      context.runtime.lock(),
                      server_.listener()};
    for (const auto& [id, worker] : parts_.crew.workers()) {
        handover.workers.push_back({worker.post.app->config.name, worker.post.pool->config.name, id, worker,
                                    worker.channel ? worker.channel->stream().fd() : -1,
                                    std::string(worker.channel ? worker.channel->stream().unread() : ""),
                                    worker.lines.unfinished(), worker.output ? worker.output->fd() : -1});
    }
    handover.secrets = context.secrets;
    handover.descriptor_limit = os::children_descriptor_limit();
    handover.log = context.log.settings();
    handover.figures = context.figures;
    handover.alert_settings = parts_.monitor.settings;
    handover.alerts = parts_.monitor.alerts;
    handover.http = parts_.dashboard.settings();
    handover.http_token = parts_.dashboard.own_token;
    handover.http_listener = parts_.dashboard.listener();
    handover.fleets = parts_.fleets.facts();
    handover.programs = parts_.programs.state;
    for (const auto& [place, running] : parts_.programs.running())
        handover.program_processes.push_back(
            {running, running.output ? running.output->fd() : -1, running.lines.unfinished()});
    return handover;
}

void Upgrade::require_safe_binary() const {
    const auto writers = os::trace_path(binary_).writers;
    for (const auto& [name, app] : parts_.context.host.apps) {
        const Account& user = app.current.launch.user;
        const auto writer =
            std::ranges::find_if(writers, [&](const auto& each) { return each.includes(user); });
        if (!is_admin(user.uid) && writer != writers.end())
            throw std::runtime_error(fmt::format(
                "{}, so the user of {} could replace the binary; install it where only root can write",
                writer->describe(), name));
    }
}

void Upgrade::start_trial() {
    require_safe_binary();
    const auto state = write_handover(pack());
    auto [ours, theirs] = make_output_pipe();
    trial_output_ =
        std::make_unique<Output>(parts_.context.loop, std::move(ours), [this](pid_t, std::string_view bytes) {
            trial_text_ += bytes.substr(0, 2000 - trial_text_.size());
        });
    trial_ = os::spawn({.argv = {binary_, "take-over"},
                        .env = os::own_environment(),
                        .input = state.get(),
                        .output = theirs.get()});
}

void Upgrade::reaped(pid_t pid, int wait_status) {
    if (pid == trial_ && !trial_status_)
        trial_status_ = wait_status;
}

bool Upgrade::is_deploying() const {
    return std::ranges::any_of(parts_.context.host.apps,
                               [](const auto& entry) { return entry.second.candidate || entry.second.next; });
}

bool Upgrade::holds_starts() const {
    return os::now() < hold_until_ && !is_deploying() && !commands_.has_waiters();
}

std::string Upgrade::obstacle(Seconds now) const {
    if (parts_.monitor.is_sending() && now - began_ < patience / 4)
        return "an alert is being sent";
    if (is_deploying() || commands_.has_waiters() || parts_.clerks.is_writing() || parts_.fleets.is_busy())
        return "a deploy or another command is still under way";
    if (parts_.crew.is_changing())
        return "workers are still booting or ending";
    if (parts_.brokers.is_handing_back(now, patience) ||
        parts_.crew.reservations().is_handing_back(now, patience))
        return "a job is still to be handed back";
    return "";
}

bool Upgrade::advance(Seconds now) {
    Context& context = parts_.context;
    try {
        context.plan_within(0.005);
        if (trial_ == 0)
            start_trial();
        if (!trial_status_ && now - began_ < trial_timeout && !context.host.stopping)
            return true;
        if (!trial_status_)
            kill(-trial_, SIGKILL);
        if (context.host.stopping)
            throw std::runtime_error("the master is stopping");
        trial_output_->drain();
        if (trial_status_ != 0 || trial_text_.find(fit_to_take_over) == std::string::npos)
            throw std::runtime_error(fmt::format("{} cannot take over; on trial it {}{}{}", binary_,
                                                 trial_status_ ? os::describe_exit(*trial_status_) : "hung",
                                                 trial_text_.empty() ? "" : ": ", trim(trial_text_)));
        if (now > hold_until_ + 5 - longest_hold)
            hold_until_ = now + longest_hold;
        if (const auto why = obstacle(now); !why.empty()) {
            blocked_.reset();
            if (now - began_ > patience)
                throw std::runtime_error(why);
        } else if (!blocked_) {
            // Signals that are on their way through the loop are heard first. Later ones wait for the new
            // binary.
            blocked_.emplace();
            blocked_at_ = now;
        } else if (now - blocked_at_ > 0.004) {
            execute();
            return false;
        }
        return true;
    } catch (const std::runtime_error& error) {
        const auto text = fmt::format("not upgraded, and the old master carries on: {}", error.what());
        context.note(Level::error, text);
        server_.reply(caller_, {control::failed, text});
        return false;
    }
}

void Upgrade::execute() {
    Context& context = parts_.context;
    // A template holds the old bridge, and a new one is quick to start.
    parts_.crew.templates().drop_all();
    parts_.crew.output_keeper().stop();
    const os::Fd old_binary(os::check(open("/proc/self/exe", O_PATH | O_CLOEXEC), "open its own binary"));
    auto handover = pack();
    handover.old_binary = old_binary.get();
    handover.caller = server_.descriptor_of(caller_);
    const auto state = write_handover(handover);
    // The new binary needs as many as we have open, and a few for its start.
    os::require_spare_descriptors(state.get(), "open more files; raise the limit, or lower max_workers", 4);
    context.note(Level::info, "upgrading to " + binary_);
    parts_.clerks.drop_all();
    context.log.flush(0.5);
    execute_master(binary_, -1, handover, state.get());
}

} // namespace drover::master

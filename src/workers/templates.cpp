#include "workers/templates.hpp"

#include <algorithm>

#include "bridge/command.hpp"
#include "bridge/protocol/orders.hpp"
#include "os/clock.hpp"
#include "os/random.hpp"

namespace drover::workers {
namespace {

/// For how long workers start the plain way, after a template has failed to start or cannot fork at all.
constexpr Seconds after_failure = 60;
constexpr Seconds for_ever = 1e9;

} // namespace

Templates::Templates(const policy::Host& host, telemetry::EventLog& events, os::Reaper& reaper,
                     bridge::ChannelRegistry& channels, SharedOutputs& outputs, std::string bridge_script)
    : host_(host), events_(events), reaper_(reaper), channels_(channels), outputs_(outputs),
      bridge_script_(std::move(bridge_script)) {}

std::string Templates::token_of(const Key& key) const {
    const auto found =
        std::ranges::find_if(templates_, [&](const auto& entry) { return entry.second.key() == key; });
    return found == templates_.end() ? "" : found->first;
}

std::string Templates::fork(const std::string& app, const policy::Generation& generation,
                            const ForkRequest& request) {
    if (!generation.launch.share_opcache || os::now() < history_[{app, generation.id}].obstacle_until)
        return "";
    Template& entry = find_or_start(app, generation);
    const auto order = bridge::fork_order(request.worker_token, request.arguments);
    entry.forks[request.worker_token] = {order, os::now(), request.on_failure};
    if (entry.ready)
        entry.channel->send(order);
    return entry.token;
}

bool Templates::is_ready_for_run(const std::string& app, int generation) const {
    const auto token = token_of({app, generation});
    const auto history = history_.find({app, generation});
    const bool shares_output = history != history_.end() && history->second.needs_socket;
    return !token.empty() && templates_.at(token).ready && !shares_output;
}

Templates::Template& Templates::find_or_start(const std::string& app, const policy::Generation& generation) {
    if (const auto token = token_of({app, generation.id}); !token.empty())
        return templates_.at(token);
    const auto token = os::random_token();
    Template& entry = templates_[token];
    entry.token = token;
    entry.state = {app, generation.id, generation.launch.directory, os::now(), os::now()};
    entry.launch = generation.launch;
    try {
        start(entry);
    } catch (const std::system_error&) {
        templates_.erase(token);
        throw;
    }
    return entry;
}

void Templates::start(Template& entry) {
    // PHP writes to a socket with send(), even once FFI has put a pipe in its place. So only a PHP that says
    // it has no FFI is given one.
    auto output = history_[entry.key()].needs_socket ? os::make_output_socket() : os::make_output_pipe();
    outputs_.add(std::move(output.reader), entry.state.app);
    auto command = bridge::template_command(entry.launch, bridge_script_, entry.token, entry.state.app);
    command.output = output.writer.get();
    // It compiles nothing once it serves, so even KILL cannot harm the opcache. Its group is spared, because
    // a fork is still in that for a moment.
    const os::Child::Options options{
        .on_exit = [this, token = entry.token](const os::Exit& exit) { exited(token, exit); },
        .on_destroy = os::Child::OnDestroy::kill};
    entry.child = std::make_unique<os::Child>(reaper_, command, options);
    entry.awaited = channels_.await(entry.token, entry.launch.user.uid,
                                    [this, &entry](const auto& incoming) { return attach(entry, incoming); });
}

bool Templates::attach(Template& entry, const bridge::IncomingChannel& incoming) {
    entry.awaited.reset();
    const auto on_message = [this, &entry](const auto& message) { return handle(entry, message); };
    const auto on_end = [this, &entry](const std::string&) { channel_ended(entry); };
    entry.channel = std::make_unique<bridge::Channel>(
        reaper_.loop(), incoming.take(), bridge::dispatch_to<bridge::TemplateMessage>(on_message), on_end);
    entry.channel->send(bridge::attached_order());
    return true;
}

bool Templates::handle(Template& entry, const bridge::TemplateReady& message) {
    if (entry.ready)
        return false;
    if (!message.obstacle.empty()) {
        start_plain_for(entry.key(), message.obstacle, for_ever);
        return false;
    }
    entry.ready = true;
    history_[entry.key()].obstacle.clear();
    for (const auto& [worker, fork] : entry.forks)
        entry.channel->send(fork.order);
    return true;
}

bool Templates::handle(Template& entry, const bridge::NeedsSocket& /*message*/) {
    entry.asks_for_socket = true;
    return false;
}

bool Templates::handle(Template& entry, const bridge::ForkFailed& message) {
    if (const auto fork = entry.forks.extract(message.worker_token))
        fork.mapped().on_failure();
    return true;
}

void Templates::channel_ended(Template& entry) {
    History& history = history_[entry.key()];
    if (!entry.asks_for_socket || history.needs_socket)
        return drop(entry, entry.ready ? "it has died" : "");
    history.needs_socket = true;
    entry.asks_for_socket = false;
    entry.ready = false;
    entry.child.reset();
    entry.channel.reset();
    try {
        start(entry);
    } catch (const std::system_error&) {
        drop(entry, ""); // its workers then meet the same error, and report it
    }
}

void Templates::exited(const std::string& token, const os::Exit& exit) {
    Template& entry = templates_.at(token);
    entry.child.reset();
    // Its last message may say why it has ended. It is then dropped, or started anew.
    if (entry.channel)
        entry.channel->drain();
    if (!templates_.contains(token) || entry.child)
        return;
    if (!entry.ready)
        start_plain_for(entry.key(), "the template " + exit.describe(), after_failure);
    drop(entry, entry.ready ? "it has died" : "");
}

std::optional<os::Process> Templates::accept_fork(const std::string& template_token,
                                                  const std::string& worker_token, pid_t pid) {
    // A template forks twice, which makes us the fork's parent.
    auto process = os::find_process(pid);
    if (!process || process->parent != getpid() || reaper_.is_owned(pid))
        return std::nullopt;
    forget_request(template_token, worker_token);
    return process;
}

void Templates::forget_request(const std::string& template_token, const std::string& worker_token) {
    if (const auto found = templates_.find(template_token); found != templates_.end())
        found->second.forks.erase(worker_token);
}

void Templates::start_plain_for(const Key& key, const std::string& obstacle, Seconds span) {
    History& history = history_[key];
    if (history.obstacle != obstacle)
        events_.add(Level::info, {key.first}, "workers start without a shared opcache: " + obstacle);
    history.obstacle = obstacle;
    history.obstacle_until = os::now() + span;
}

void Templates::drop(Template& entry, const std::string& why) {
    if (!why.empty())
        events_.add(Level::info, {entry.state.app, "", entry.child ? entry.child->pid() : 0},
                    "the template is dropped: " + why);
    const auto forks = std::move(entry.forks);
    templates_.erase(templates_.find(entry.token));
    for (const auto& [worker, fork] : forks)
        fork.on_failure();
}

void Templates::replace(const std::string& template_token, Fault fault) {
    const auto found = templates_.find(template_token);
    if (found == templates_.end())
        return;
    Template& entry = found->second;
    History& history = history_[entry.key()];
    switch (fault) {
    case Fault::locked:
        return drop(entry, "a worker died, and may have left the opcache locked");
    case Fault::reset:
        return drop(entry, "a job has reset its opcache");
    case Fault::full:
        if (!policy::may_replace_full_opcache(history.replaced_as_full, os::now()))
            return;
        history.replaced_as_full = os::now();
        return drop(entry, "its opcache is full; if this recurs, raise opcache.memory_consumption or "
                           "opcache.max_accelerated_files");
    }
}

void Templates::drop_all() {
    while (!templates_.empty())
        drop(templates_.begin()->second, "");
}

void Templates::review(Seconds now) {
    for (auto next = templates_.begin(); next != templates_.end();) {
        const auto entry = next++;
        review(entry->second, now);
    }
    std::erase_if(history_, [&](const auto& entry) {
        return !policy::is_live_generation(host_, entry.first.first, entry.first.second);
    });
}

void Templates::review(Template& entry, Seconds now) {
    std::optional<Seconds> oldest_request;
    for (const auto& [worker, fork] : entry.forks)
        oldest_request = std::min(fork.asked, oldest_request.value_or(fork.asked));
    switch (policy::review_template(host_, entry.state, oldest_request, now)) {
    case policy::TemplateVerdict::keep:
        return;
    case policy::TemplateVerdict::outdated:
        return drop(entry, "");
    case policy::TemplateVerdict::directory_refused:
        return drop(entry,
                    "new code in its directory was refused, and new workers could mix old code with new");
    case policy::TemplateVerdict::silent:
        if (!entry.ready)
            start_plain_for(entry.key(),
                            "the template did not start in " + format_duration(policy::fork_timeout),
                            after_failure);
        return drop(entry, "it does not answer");
    case policy::TemplateVerdict::unused:
        return drop(entry, "no worker has run for " +
                               format_duration(host_.apps.at(entry.state.app).config.template_timeout));
    }
}

std::optional<pid_t> Templates::pid_of(const policy::App& app) const {
    const auto token = token_of({app.config.name, app.current.id});
    if (token.empty())
        return std::nullopt;
    return templates_.at(token).child->pid();
}

std::string Templates::obstacle(const policy::App& app) const {
    if (!app.current.launch.share_opcache)
        return "share_opcache is off";
    const auto found = history_.find({app.config.name, app.current.id});
    return found == history_.end() ? "" : found->second.obstacle;
}

} // namespace drover::workers

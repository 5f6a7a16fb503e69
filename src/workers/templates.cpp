#include "workers/templates.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "bridge/command.hpp"
#include "os/clock.hpp"

namespace drover::master {
namespace {

constexpr Seconds fork_timeout = 5;
constexpr Seconds retry_after_failure = 60;
constexpr Seconds for_ever = 1e9;
/// Each template's opcache stays in memory for as long as its workers, so one that is too small is not
/// renewed at will.
constexpr Seconds between_full_replacements = 600;

} // namespace

std::string Templates::find(const Key& key) const {
    const auto found =
        std::ranges::find_if(templates_, [&](const auto& entry) { return entry.second.key == key; });
    return found == templates_.end() ? "" : found->first;
}

std::string Templates::fork(const policy::App& app, const policy::Generation& generation,
                            const std::string& token, const std::vector<std::string>& arguments) {
    const Key key{app.config.name, generation.id};
    if (!generation.launch.share_opcache || os::now() < history_[key].obstacle_until)
        return "";
    auto own_token = find(key);
    if (own_token.empty()) {
        Template entry{
            .key = key, .launch = generation.launch, .started = os::now(), .last_needed = os::now()};
        start(own_token = make_token(), entry);
        templates_[own_token] = std::move(entry);
    }
    Template& from = templates_.at(own_token);
    const Fork& fork = from.forks[token] = {bridge::fork_order(token, arguments), os::now()};
    if (from.ready)
        from.channel->send(fork.order);
    return own_token;
}

void Templates::start(const std::string& token, Template& entry) {
    // PHP writes to a socket with send(), even once FFI has put a pipe in its place. So only a PHP that says
    // it has no FFI is given one.
    auto [ours, theirs] = history_[entry.key].needs_socket ? make_output_socket() : make_output_pipe();
    add_output(std::move(ours), entry.key.first);
    // The title must not match a search for `queue:work`.
    auto command = bridge::template_command(entry.launch, context_.runtime.bridge_script(), token,
                                            "drover: template of " + entry.key.first);
    command.output = theirs.get();
    entry.pid = os::spawn(command);
}

void Templates::kill_process(Template& entry) {
    // It compiles nothing once it serves, so even KILL cannot harm the opcache. Unreaped, its pid is still
    // its own.
    if (entry.pid != 0 && kill(entry.pid, SIGKILL) == 0)
        dropped_.push_back(entry.pid);
    entry.pid = 0;
}

void Templates::channel_ended(const std::string& token) {
    Template& entry = templates_.at(token);
    if (!std::exchange(entry.asks_for_socket, false) || std::exchange(history_[entry.key].needs_socket, true))
        return drop(token, entry.ready ? "it has died" : "");
    kill_process(entry);
    entry.channel.reset();
    try {
        start(token, entry);
    } catch (const std::system_error&) {
        drop(token, ""); // its workers then meet the same error, and report it
    }
}

void Templates::add_output(os::Fd fd, const std::string& app) {
    SharedOutput& shared = outputs_.emplace_back(SharedOutput{app, {context_.log, app, "", false}});
    shared.output =
        std::make_unique<Output>(context_.loop, std::move(fd), [this, &shared](pid_t writer, auto bytes) {
            Lines* lines = handlers_.lines_of(writer);
            shared.strays.set_pid(writer);
            (lines ? *lines : shared.strays).add(bytes);
        });
}

void Templates::settle(const std::string& template_token, const std::string& token) {
    if (const auto found = templates_.find(template_token); found != templates_.end())
        found->second.forks.erase(token);
}

bool Templates::awaits(const std::string& token, uid_t uid) const {
    const auto found = templates_.find(token);
    return found != templates_.end() && found->second.launch.user.uid == uid && !found->second.channel;
}

void Templates::attach(const std::string& token, std::unique_ptr<os::Stream> stream) {
    Template& attached = templates_.at(token);

    attached.channel = std::make_unique<Channel>(
        context_.loop, std::move(stream), [this, token](const auto& message) { return hear(token, message); },
        [this, token](const auto&) { channel_ended(token); });
    attached.channel->send(bridge::plain_order("attached"));
}

bool Templates::hear(const std::string& token, const bridge::Message& message) {
    Template& from = templates_.at(token);
    if (message.type == bridge::Message::Type::fork_failed) {
        if (from.forks.erase(message.text) > 0)
            handlers_.unforked(message.text);
        return true;
    }
    from.asks_for_socket = message.type == bridge::Message::Type::needs_socket;
    if (message.type != bridge::Message::Type::template_ready || from.ready)
        return false;
    if (!message.text.empty()) {
        block(from.key, message.text, for_ever);
        return false;
    }
    from.ready = true;
    history_[from.key].obstacle.clear();
    for (const auto& [worker, fork] : from.forks)
        from.channel->send(fork.order);
    return true;
}

void Templates::block(const Key& key, const std::string& obstacle, Seconds span) {
    History& history = history_[key];
    history.obstacle_until = os::now() + span;
    if (std::exchange(history.obstacle, obstacle) != obstacle)
        context_.note({Level::info, key.first, "", 0, "workers start the plain way: " + obstacle});
}

void Templates::drop(const std::string& token, const std::string& why) {
    auto node = templates_.extract(token);
    Template& dropped = node.mapped();
    if (!why.empty())
        context_.note({Level::info, dropped.key.first, "", dropped.pid, "the template is dropped: " + why});
    kill_process(dropped);
    for (const auto& [worker, fork] : dropped.forks)
        handlers_.unforked(worker);
}

void Templates::reaped(pid_t pid, int wait_status) {
    std::erase(dropped_, pid);
    const auto found =
        std::ranges::find_if(templates_, [&](const auto& entry) { return entry.second.pid == pid; });
    if (found == templates_.end())
        return;
    found->second.pid = 0;
    const std::string token = found->first;
    if (found->second.channel)
        found->second.channel->drain(); // it may have said why, and is then dropped or started anew
    if (!templates_.contains(token) || found->second.pid != 0)
        return;
    if (!found->second.ready)
        block(found->second.key, "the template " + os::describe_exit(wait_status), retry_after_failure);
    drop(token, found->second.ready ? "it has died" : "");
}

void Templates::replace(const std::string& template_token, Fault fault) {
    const auto found = templates_.find(template_token);
    if (found == templates_.end())
        return;
    if (fault != Fault::full)
        return drop(template_token, fault == Fault::reset
                                        ? "a job has reset its opcache"
                                        : "a worker's end may have left its opcache locked");
    Seconds& last = history_[found->second.key].replaced_as_full;
    if (os::now() - last > between_full_replacements) {
        last = os::now();
        drop(template_token, "its opcache is full; if this recurs, raise opcache.memory_consumption or "
                             "opcache.max_accelerated_files");
    }
}

void Templates::drop_all() {
    while (!templates_.empty())
        drop(std::string(templates_.begin()->first), "");
}

void Templates::review(Seconds now) {
    const auto app_of = [&](const Key& key) -> const policy::App* {
        const auto found = context_.host.apps.find(key.first);
        const policy::App* app =
            found == context_.host.apps.end() || found->second.removed ? nullptr : &found->second;
        return app && (app->current.id == key.second || (app->candidate && app->candidate->id == key.second))
                   ? app
                   : nullptr;
    };
    std::vector<std::pair<std::string, std::string>> going;
    for (auto& [token, entry] : templates_) {
        const policy::App* app = app_of(entry.key);
        if (!app || context_.host.stopping) {
            going.emplace_back(token, "");
        } else if (app->refusal.at > entry.started && app->refusal.directory == entry.launch.directory) {
            going.emplace_back(token, "its own directory was refused, and forks could mix old code with new");
        } else if (std::ranges::any_of(entry.forks, [&](const auto& fork) {
                       return now - fork.second.asked > fork_timeout;
                   })) {
            if (!entry.ready)
                block(entry.key, "the template did not start in " + format_duration(fork_timeout),
                      retry_after_failure);
            going.emplace_back(token, "it does not answer");
        } else if (std::ranges::any_of(app->pools,
                                       [](const auto& pool) { return !pool.second.workers.empty(); })) {
            entry.last_needed = now;
        } else if (app->config.template_timeout > 0 &&
                   now - entry.last_needed >= app->config.template_timeout) {
            going.emplace_back(token,
                               "no worker has run for " + format_duration(app->config.template_timeout));
        }
    }
    for (const auto& [token, why] : going)
        drop(token, why);
    std::erase_if(history_, [&](const auto& entry) { return !app_of(entry.first); });
    outputs_.remove_if([](SharedOutput& shared) {
        if (shared.output->ended())
            shared.strays.finish();
        return shared.output->ended();
    });
}

void Templates::drain_outputs() {
    for (auto& shared : outputs_)
        shared.output->drain();
}

void Templates::each_output(const std::function<void(Output&)>& visit) {
    for (auto& shared : outputs_)
        visit(*shared.output);
}

pid_t Templates::pid_of(const policy::App& app) const {
    const auto token = find({app.config.name, app.current.id});
    return token.empty() ? 0 : templates_.at(token).pid;
}

std::string Templates::obstacle(const policy::App& app) const {
    if (!app.current.launch.share_opcache)
        return "share_opcache is off";
    const auto found = history_.find({app.config.name, app.current.id});
    return found == history_.end() ? "" : found->second.obstacle;
}

std::vector<std::pair<int, std::string>> Templates::outputs() const {
    std::vector<std::pair<int, std::string>> sockets;
    for (const auto& shared : outputs_)
        sockets.emplace_back(shared.output->fd(), shared.app);
    return sockets;
}

} // namespace drover::master

#include "master/commands/dispatcher.hpp"

#include <algorithm>

#include "control/command_table.hpp"
#include "master/commands/targets.hpp"

namespace drover::master {

Call call_on_socket(control::Server& server, const control::Caller& caller, const control::Request& request) {
    return {.request = request,
            .uid = caller.peer.uid,
            .answer = [&server, caller](const control::Reply& reply) { server.reply(caller, reply); },
            .is_waiting = [&server, caller] { return server.is_connected(caller); },
            .caller = caller};
}

Call own_call(const control::Request& request, std::function<void(const control::Reply&)> answer) {
    return {.request = request, .uid = geteuid(), .answer = std::move(answer)};
}

Dispatcher::Progress progress_of(std::function<std::optional<policy::Result>()> result) {
    return [result = std::move(result)]() -> std::optional<control::Reply> {
        if (const auto given = result())
            return control::reply_for(*given);
        return std::nullopt;
    };
}

void Dispatcher::pass_on(const char* command, std::function<void(const Call&)> handler) {
    const control::Command* entry = control::find_command(command);
    if (!entry || entry->who == control::Who::not_sent)
        throw std::logic_error(std::string("control/command_table.cpp does not say who may send `") +
                               command + "`");
    if (entry->newer_name)
        handlers_[entry->newer_name] = handler;
    handlers_[command] = std::move(handler);
}

void Dispatcher::answer_at_once(const char* command, std::function<std::string(const Call&)> handler) {
    pass_on(command, [handler = std::move(handler)](const Call& call) {
        call.answer({control::done, handler(call)});
    });
}

void Dispatcher::answer_when_done(const char* command, std::function<Progress(const Call&)> handler) {
    pass_on(command, [this, handler = std::move(handler)](const Call& call) {
        auto progress = handler(call);
        waiting_.push_back({call, std::move(progress)});
        ticker_.tick_now();
    });
}

void Dispatcher::require_all_handlers() const {
    for (const auto& command : control::commands()) {
        if (command.who != control::Who::not_sent && !handlers_.contains(command.name))
            throw std::logic_error(std::string("master/commands has no handler for `") + command.name + "`");
    }
}

void Dispatcher::dispatch(const Call& call) {
    const auto handler = handlers_.find(call.request.command);
    if (handler == handlers_.end())
        return call.answer(control::unknown_command_reply());
    const control::Command& command = *control::find_command(call.request.command);
    if (command.who == control::Who::admin && !is_admin(call.uid))
        return call.answer(
            {control::failed, "permission denied: this command needs root or the master's user"});
    if (host_.stopping && !command.works_while_stopping)
        return call.answer({control::failed, "the master is stopping"});
    try {
        handler->second(call);
    } catch (const control::CommandError& error) {
        call.answer({error.status, error.what()});
    }
}

bool Dispatcher::can_answer() {
    waiting_.remove_if([](const WaitingCall& waiting) { return !waiting.call.is_waiting(); });
    return std::ranges::any_of(waiting_,
                               [](const WaitingCall& waiting) { return waiting.progress().has_value(); });
}

void Dispatcher::answer_waiting_calls() {
    for (auto next = waiting_.begin(); next != waiting_.end();) {
        const auto waiting = next++;
        if (const auto reply = waiting->progress()) {
            waiting->call.answer(*reply);
            waiting_.erase(waiting);
        }
    }
}

void Dispatcher::answer_all() {
    for (const auto& [call, progress] : std::exchange(waiting_, {}))
        call.answer(progress().value_or(control::Reply{control::done, "stopped"}));
}

} // namespace drover::master

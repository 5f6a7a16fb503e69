#pragma once

#include <list>

#include "control/server.hpp"
#include "os/ticker.hpp"

namespace drover::master {

/// One request, from the control socket, the dashboard or a signal.
struct Call {
    control::Request request;
    uid_t uid = 0;
    std::function<void(const control::Reply&)> answer;
    /// False once nobody waits for the answer any more.
    std::function<bool()> is_waiting = [] { return true; };
    control::Caller caller; ///< Only on the control socket.

    [[nodiscard]] bool is_on_socket() const { return caller.id != 0; }
};

Call call_on_socket(control::Server& server, const control::Caller& caller, const control::Request& request);
/// With the rights of the master's own user.
Call own_call(const control::Request& request, std::function<void(const control::Reply&)> answer);

/// Checks each call against control's table of commands, and passes it to the handler of that name. A handler
/// throws control::CommandError to refuse.
class Dispatcher {
public:
    /// Gives nothing until the command's effect has become real.
    using Progress = std::function<std::optional<control::Reply>()>;

    Dispatcher(const policy::Host& host, os::Ticker& ticker) : host_(host), ticker_(ticker) {}

    /// The handler returns the text of the answer.
    void answer_at_once(const char* command, std::function<std::string(const Call&)> handler);
    /// The handler makes a change, and returns what to wait for. That is asked after each plan.
    void answer_when_done(const char* command, std::function<Progress(const Call&)> handler);
    /// The handler passes the call on to a component, which answers it.
    void pass_on(const char* command, std::function<void(const Call&)> handler);
    /// Throws std::logic_error if a command of the table has none.
    void require_all_handlers() const;

    void dispatch(const Call& call);

    [[nodiscard]] bool has_waiting_calls() const { return !waiting_.empty(); }
    /// Drops the calls that nobody waits for, and tells whether any of the others is done.
    bool can_answer();
    void answer_waiting_calls();
    /// The master has stopped, which is what `stop` waits for.
    void answer_all();

private:
    struct WaitingCall {
        Call call;
        Progress progress;
    };

    const policy::Host& host_;
    os::Ticker& ticker_;
    std::map<std::string, std::function<void(const Call&)>> handlers_;
    std::list<WaitingCall> waiting_;
};

/// What to wait for, from a function of the policy that gives nothing until it has a result.
Dispatcher::Progress progress_of(std::function<std::optional<policy::Result>()> result);

} // namespace drover::master

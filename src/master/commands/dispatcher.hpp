#pragma once

#include <list>

#include "master/commands/targets.hpp"
#include "master/parts.hpp"
#include "os/notify.hpp"
#include "policy/configure.hpp"
#include "policy/deploy/progress.hpp"

namespace drover::master {

/// What an operator can ask for, by the socket or by a signal.
class Commands {
public:
    struct Asker {
        uid_t uid = 0;
        std::function<void(const control::Reply&)> answer;
        std::function<bool()> still_there;
    };

    Commands(Parts& parts, os::Notifier& notifier)
        : context_(parts.context), parts_(parts), notifier_(notifier) {}

    /// Brings every part in line with the file.
    policy::Changes configure(config::Config config);
    /// Answers now, or once the effect is real.
    void ask(Asker asker, const control::Request& request);
    /// Call after each plan.
    void answer_waiters();
    /// The master has stopped, which is what `stop` waits for.
    void answer_all();
    [[nodiscard]] bool has_waiters() const { return !waiters_.empty(); }

    [[nodiscard]] bool may_connect(uid_t uid) const;

private:
    using Check = std::function<Outcome()>;
    /// These throw to refuse, and else return what to wait for.
    Check dispatch(uid_t uid, const control::Request& request);
    Check restart(uid_t uid, const control::Request& request);
    Check reload();
    Check stop(bool now);
    Check scale(const Target& target, int min_workers, int max_workers);
    Check pause(const Target& target, bool paused);
    void ask_fleet(const Asker& asker, const control::Request& request);
    Check steer_program(uid_t uid, const control::Request& request);

    /// Nothing if the command is of another kind.
    [[nodiscard]] std::optional<std::string> show(uid_t uid, const control::Request& request) const;
    [[nodiscard]] std::string figures(uid_t uid, const control::Request& request) const;
    [[nodiscard]] std::string logs(uid_t uid, const control::Request& request) const;
    [[nodiscard]] std::string releases(const std::vector<policy::App*>& apps) const;

    Context& context_;
    Parts& parts_;
    os::Notifier& notifier_;
    std::list<std::pair<Asker, Check>> waiters_;
};

} // namespace drover::master

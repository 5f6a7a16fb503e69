#pragma once

#include <list>

#include "master/crew.hpp"
#include "master/outcomes.hpp"
#include "master/pauses.hpp"
#include "os/notify.hpp"

namespace drover::master {

/// What an operator can ask for, by the socket or by a signal.
class Commands {
public:
    struct Asker {
        uid_t uid = 0;
        std::function<void(const control::Reply&)> answer;
        std::function<bool()> still_there;
    };

    Commands(Context& context, Crew& crew, Brokers& brokers, Pauses& pauses, os::Notifier& notifier)
        : context_(context), crew_(crew), brokers_(brokers), pauses_(pauses), notifier_(notifier) {}

    /// Answers now, or once the effect is real.
    void ask(Asker asker, const control::Request& request);
    /// Call after each plan.
    void answer_waiters();
    /// The master has stopped, which is what `stop` waits for.
    void answer_all();
    [[nodiscard]] bool has_waiters() const { return !waiters_.empty(); }

    [[nodiscard]] static bool is_admin(uid_t uid) { return uid == 0 || uid == geteuid(); }
    [[nodiscard]] bool may_connect(uid_t uid) const;

private:
    using Check = std::function<Outcome()>;
    struct Target {
        policy::App* app = nullptr;
        policy::Pool* pool = nullptr; ///< Null for all of them.
        [[nodiscard]] std::string name() const;
        [[nodiscard]] std::vector<std::string> pools() const;
    };

    /// These throw to refuse, and else return what to wait for.
    Check dispatch(uid_t uid, const control::Request& request);
    [[nodiscard]] Target find_target(uid_t uid, const std::string& name) const;
    Check restart(uid_t uid, const control::Request& request);
    Check reload();
    Check stop(bool now);
    Check scale(const Target& target, int min_workers, int max_workers);
    Check pause(const Target& target, bool paused);
    [[nodiscard]] std::string releases(const std::vector<policy::App*>& apps) const;
    [[nodiscard]] std::vector<policy::App*> apps_of(uid_t uid) const;

    Context& context_;
    Crew& crew_;
    Brokers& brokers_;
    Pauses& pauses_;
    os::Notifier& notifier_;
    std::list<std::pair<Asker, Check>> waiters_;
};

} // namespace drover::master

#pragma once

#include <list>

#include "fleet/fleets.hpp"
#include "fleet/reports.hpp"

namespace drover::fleet {

struct Order {
    Action action = Action::status;
    policy::HoldTarget target;
    Seconds length = 0; ///< Of a pause, or of a restart's watch. 0: none.
};

/// Carries out the commands that go to a whole fleet. Each writes its order to Redis, and then reads the
/// hosts' summaries until all have followed it. A restart is first tried on this host alone.
class Commands {
public:
    using Answer = std::function<void(const control::Reply&)>;

    Commands(const policy::Host& host, Fleets& fleets, os::Ticker& ticker)
        : host_(host), fleets_(fleets), ticker_(ticker) {}

    /// The command goes on even if its caller leaves. Throws control::CommandError.
    void ask(const Order& order, policy::Ref<policy::App> app, Answer answer);
    /// Call after each plan.
    void review(Seconds now);
    [[nodiscard]] bool is_busy() const { return !pending_.empty(); }

private:
    struct Command : Order {
        std::string app;
        Answer answer;
        Location location; ///< Where the fleet met when it was asked.
        Seconds asked_at = 0;
        Seconds progress_at = 0;
        int own_deploy = 0; ///< Its generation, until it has gone through.
        policy::Result own_result;
        std::int64_t order = 0;  ///< Its time in Redis, once it is there.
        std::optional<int> sent; ///< The member's losses, while a request is under way.
        Seconds next_look = long_ago;
        std::optional<control::Reply> reply;
    };
    /// Redis may answer after the command has been given up.
    using SharedCommand = std::shared_ptr<Command>;

    void advance(const SharedCommand& command, Seconds now);
    bool has_deployed_here(Command& command, const Member& member, Seconds now);
    [[nodiscard]] static std::string reason_to_give_up(const Command& command, const Member& member,
                                                       Seconds now);
    void send_order(const SharedCommand& command, Member& member, Store& store);
    void send_hold(const Command& command, const Member& member, Store& store,
                   Store::OnOrdered on_answer) const;
    void look_at_hosts(const SharedCommand& command, const Member& member, Store& store);
    void add_remaining_pauses(control::Reply& reply, const std::string& app_name) const;
    void request_ended(Command& command, bool accepted, const Store& store);

    const policy::Host& host_;
    Fleets& fleets_;
    os::Ticker& ticker_;
    std::list<SharedCommand> pending_;
};

} // namespace drover::fleet

#pragma once

#include <list>

#include "fleet/member.hpp"
#include "master/commands/targets.hpp"

namespace drover::master {

/// The fleets of this master's apps, and the commands that go to a whole one.
class Fleets {
public:
    using Answer = std::function<void(const control::Reply&)>;

    Fleets(Context& context, const Brokers& brokers) : context_(context), brokers_(brokers) {}

    /// Call before each plan, and after it.
    void prepare(Seconds now);
    void review(Seconds now);
    bool leave();

    /// `verb` is status, restart, pause or resume. It goes on even if its caller leaves. Throws Refusal.
    void ask(const std::string& verb, const Target& target, Answer answer);
    [[nodiscard]] bool is_busy() const { return !commands_.empty(); }

    /// Empty if all is well, or the app has no fleet.
    [[nodiscard]] std::string problem(const std::string& app) const;
    [[nodiscard]] std::map<std::string, FleetFacts> facts() const;
    void restore(const std::map<std::string, FleetFacts>& facts);

private:
    struct Command {
        std::string verb;
        std::string app;
        std::string pool; ///< `*` for all.
        Answer answer;
        int own_deploy = 0;      ///< Until it has gone through.
        std::int64_t order = 0;  ///< Its time in Redis, once it is there.
        std::optional<int> sent; ///< The member's losses, while a request is under way.
        Seconds next_look = long_ago;
        Seconds progress_at = 0;
        Seconds asked_at = 0;
        std::pair<queues::RedisAddress, std::string> place; ///< Where the fleet met then.
        std::optional<control::Reply> result;
    };
    using Pending = std::shared_ptr<Command>;

    void advance(const Pending& command, FleetMember& member, Seconds now);
    void send(const Pending& command, FleetMember& member, queues::FleetStore& store);

    Context& context_;
    const Brokers& brokers_;
    std::map<std::string, FleetMember> members_;
    std::list<Pending> commands_;
};

} // namespace drover::master

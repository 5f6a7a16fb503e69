#pragma once

#include "fleet/member.hpp"

namespace drover::fleet {

/// Keeps one Member for each app that is in a fleet.
class Fleets {
public:
    /// Its part of an upgrade's handover.
    struct Saved {
        std::map<std::string, Member::Saved> members;
    };

    Fleets(policy::Ref<policy::Host> host, const queues::Brokers& brokers, telemetry::EventLog& events,
           os::Ticker& ticker, os::Loop& loop, const os::StateFiles& state_files);

    void before_plan(Seconds now);
    void after_plan(Seconds now);
    /// Call again and again, once all workers are gone. True when each fleet knows, or cannot be told.
    bool leave();

    /// What the fleets have asked since the last call, each with its app.
    std::vector<std::pair<std::string, Question>> take_questions();

    /// Null if the app is in none.
    Member* member_for(const std::string& app);
    /// Empty if all is well, or the app is in no fleet.
    [[nodiscard]] std::string problem(const std::string& app) const;
    /// Null if the app is in none.
    [[nodiscard]] const SilentHosts* silent_hosts(const std::string& app) const;

    [[nodiscard]] Saved save() const;
    void restore(const Saved& saved);

private:
    void join(policy::Ref<policy::App> app, const std::optional<Member::Saved>& saved);
    void drop_members_without_app();

    policy::Ref<policy::Host> host_;
    const queues::Brokers& brokers_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Loop& loop_;
    const os::StateFiles& state_files_;
    std::map<std::string, Member> members_;
};

} // namespace drover::fleet

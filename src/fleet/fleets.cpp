#include "fleet/fleets.hpp"

namespace drover::fleet {

Fleets::Fleets(policy::Ref<policy::Host> host, const queues::Brokers& brokers, telemetry::EventLog& events,
               os::Ticker& ticker, os::Loop& loop, const os::StateFiles& state_files)
    : host_(host), brokers_(brokers), events_(events), ticker_(ticker), loop_(loop),
      state_files_(state_files) {}

void Fleets::join(policy::Ref<policy::App> app, const std::optional<Member::Saved>& saved) {
    members_.try_emplace(app->config.name, host_, app, brokers_, events_, ticker_, loop_, state_files_,
                         saved);
}

void Fleets::drop_members_without_app() {
    std::erase_if(members_, [&](const auto& entry) { return !host_->apps.contains(entry.first); });
}

void Fleets::before_plan(Seconds now) {
    drop_members_without_app();
    for (const auto app : policy::apps_of(host_)) {
        const auto& name = app->config.name;
        if (app->config.fleet.enabled) {
            if (!members_.contains(name))
                join(app, std::nullopt);
            members_.at(name).before_plan(now);
            continue;
        }
        policy::leave_fleet(app);
        if (Member* member = member_for(name); member && member->leave())
            members_.erase(name);
    }
}

void Fleets::after_plan(Seconds now) {
    // A member refers to its app, which the plan may just have dropped.
    drop_members_without_app();
    for (auto& [name, member] : members_)
        member.after_plan(now);
}

bool Fleets::leave() {
    bool all_have_left = true;
    for (auto& [name, member] : members_) {
        const bool has_left = member.leave();
        all_have_left = all_have_left && has_left;
    }
    return all_have_left;
}

std::vector<std::pair<std::string, Question>> Fleets::take_questions() {
    std::vector<std::pair<std::string, Question>> questions;
    for (auto& [name, member] : members_) {
        for (auto& question : member.take_questions())
            questions.emplace_back(name, std::move(question));
    }
    return questions;
}

Member* Fleets::member_for(const std::string& app) {
    const auto found = members_.find(app);
    return found == members_.end() ? nullptr : &found->second;
}

std::string Fleets::problem(const std::string& app) const {
    return members_.contains(app) ? members_.at(app).problem() : "";
}

const SilentHosts* Fleets::silent_hosts(const std::string& app) const {
    const auto member = members_.find(app);
    return member == members_.end() ? nullptr : &member->second.silent_hosts();
}

Fleets::Saved Fleets::save() const {
    Saved saved;
    for (const auto& [name, member] : members_)
        saved.members.emplace(name, member.save());
    return saved;
}

void Fleets::restore(const Saved& saved) {
    for (const auto& [name, member] : saved.members) {
        if (const auto app = policy::find_app(host_, name))
            join(app, member);
    }
}

} // namespace drover::fleet

#include "web/connections.hpp"

#include <algorithm>

namespace drover::web {

bool Connections::may_wait_for_master(Id id) {
    const auto waits = [](const auto& entry) { return entry.second.waits_for_master; };
    if (!open_.contains(id) || static_cast<std::size_t>(std::ranges::count_if(open_, waits)) >= command_limit)
        return false;
    open_[id].waits_for_master = true;
    return true;
}

void Connections::set_deadline(Id id, std::optional<Seconds> deadline) {
    if (const auto found = open_.find(id); found != open_.end())
        found->second = {found->second.opened, deadline};
}

std::vector<Connections::Id> Connections::take_those_to_end(Seconds now) {
    std::multimap<Seconds, Id> by_deadline;
    for (const auto& [id, connection] : open_) {
        if (connection.deadline && now - connection.opened >= least_time)
            by_deadline.emplace(*connection.deadline, id);
    }
    std::vector<Id> to_end;
    for (const auto& [deadline, id] : by_deadline) {
        if (deadline > now && open_.size() <= limit)
            break;
        open_.erase(id);
        to_end.push_back(id);
    }
    return to_end;
}

} // namespace drover::web

#include "web/connections.hpp"

#include <algorithm>

namespace drover::web {

std::optional<Connections::Id> Connections::opened(Id id, Seconds now) {
    std::optional<std::pair<Seconds, Id>> first;
    for (const auto& [other, connection] : open_) {
        if (connection.deadline && (!first || *connection.deadline < first->first))
            first = {*connection.deadline, other};
    }
    open_[id] = {now + request_time};
    if (open_.size() <= limit || !first)
        return std::nullopt;
    open_.erase(first->second);
    return first->second;
}

void Connections::handling(Id id) {
    if (open_.contains(id))
        open_[id] = {};
}

bool Connections::may_wait_for_master(Id id) {
    const auto waits = [](const auto& entry) { return entry.second.waits_for_master; };
    if (!open_.contains(id) || static_cast<std::size_t>(std::ranges::count_if(open_, waits)) >= command_limit)
        return false;
    open_[id].waits_for_master = true;
    return true;
}

void Connections::set_deadline(Id id, Seconds deadline) {
    if (open_.contains(id))
        open_[id] = {deadline};
}

std::vector<Connections::Id> Connections::take_overdue(Seconds now) {
    std::vector<Id> overdue;
    for (const auto& [id, connection] : open_) {
        if (connection.deadline && *connection.deadline <= now)
            overdue.push_back(id);
    }
    for (const Id id : overdue)
        open_.erase(id);
    return overdue;
}

} // namespace drover::web

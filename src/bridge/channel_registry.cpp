#include "bridge/channel_registry.hpp"

#include "os/processes/process.hpp"

namespace drover::bridge {

bool IncomingChannel::is_as_awaited(uid_t user, bool awaits_fork) const {
    // The caller may have gone since it connected, and its pid be another user's by now.
    return is_forked == awaits_fork && os::user_of(peer.pid).value_or(user) == user;
}

ChannelRegistry::Registration ChannelRegistry::await(const std::string& token, uid_t user, Accept accept) {
    awaited_[token] = {user, std::move(accept)};
    return {this, [token](ChannelRegistry* registry) { registry->awaited_.erase(token); }};
}

bool ChannelRegistry::offer(const IncomingChannel& incoming) {
    const auto found = awaited_.find(incoming.token);
    if (found == awaited_.end() || found->second.user != incoming.peer.uid)
        return false;
    const Accept accept = found->second.accept; // the call may end the registration
    return accept(incoming);
}

} // namespace drover::bridge

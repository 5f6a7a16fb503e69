#include "bridge/channel_registry.hpp"

namespace drover::bridge {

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

// The first request of a worker, a template or a probe. Its connection then becomes that process's channel.

#include "bridge/channel_registry.hpp"
#include "master/commands/commands.hpp"

namespace drover::master {

void add_attach_command(Dispatcher& dispatcher, control::Server& server, bridge::ChannelRegistry& channels) {
    dispatcher.pass_on("attach", [&server, &channels](const Call& call) {
        const bool is_taken = channels.offer({.token = call.request.target,
                                              .peer = call.caller.peer,
                                              .is_forked = call.request.forked,
                                              .take = [&] { return server.take(call.caller); }});
        if (!is_taken)
            throw control::CommandError(control::failed, "the master is not waiting for such a worker");
    });
}

} // namespace drover::master

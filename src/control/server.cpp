#include "control/server.hpp"

#include "os/sockets/unix_socket.hpp"

namespace drover::control {
namespace {

constexpr int connections_per_user = 64;
constexpr Seconds patience = 10;

void refuse(const os::Fd& fd, const std::string& why) {
    const auto line = encode(Reply{failed, why});
    send(fd.get(), line.data(), line.size(), MSG_NOSIGNAL);
}

} // namespace

Server::Server(os::Loop& loop, os::Fd listener, MayConnect may_connect, Handler handler)
    : loop_(loop), listener_(std::move(listener)), may_connect_(std::move(may_connect)),
      handler_(std::move(handler)), watch_(loop, listener_.get(), [this] { accept_one(); }),
      resume_(loop, [this] { watch_.want(true, false); }) {}

void Server::accept_one() {
    os::Fd fd(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!fd) {
        // With no descriptor left the caller stays in the backlog, which would keep the loop spinning.
        if (errno != EAGAIN) {
            watch_.want(false, false);
            resume_.start(0.1);
        }
        return;
    }
    ++last_id_;
    const Caller caller{last_id_, os::peer_of(fd.get())};
    if (!may_connect_(caller.peer.uid))
        return refuse(fd,
                      "permission denied: only root, the master's user and an app's user may send commands");
    if (!make_room_for(caller.peer.uid))
        return refuse(fd, "too many commands of this user are waiting; try again later");
    Client& client = clients_[caller.id];
    client.caller = caller;
    client.stream = std::make_unique<os::Stream>(loop_, std::move(fd), [this, &client] { serve(client); });
    client.deadline = std::make_unique<os::Timer>(loop_, [this, id = caller.id] { clients_.erase(id); });
    client.deadline->start(patience);
    serve(client);
}

/// Drops the user's oldest stalled connection if need be, so that stalling locks out neither workers nor the
/// user.
bool Server::make_room_for(uid_t uid) {
    int waiting = 0;
    std::vector<std::uint64_t> stalled;
    for (const auto& [id, client] : clients_) {
        if (client.caller.peer.uid == uid && client.stage == Stage::waiting)
            ++waiting;
        else if (client.caller.peer.uid == uid)
            stalled.push_back(id);
    }
    if (stalled.size() >= connections_per_user)
        clients_.erase(stalled.front());
    return waiting < 4 * connections_per_user;
}

void Server::serve(Client& client) {
    const Caller caller = client.caller;
    os::Stream& stream = *client.stream;
    stream.fill();
    if (client.stage == Stage::asking) {
        const auto line = stream.next_line();
        const auto request = line && line->size() <= request_limit ? parse_request(*line) : std::nullopt;
        if (request) {
            client.stage = Stage::waiting;
            client.deadline->stop();
            return handler_(caller, *request);
        }
        if (line || stream.unread().size() > request_limit)
            return reply(caller, {bad_usage, "that is not a request"});
    } else {
        stream.take_unread();
    }
    if (stream.ended() || (client.stage == Stage::reading_reply && stream.unsent() == 0))
        clients_.erase(caller.id);
}

void Server::reply(const Caller& caller, const Reply& reply) {
    const auto found = clients_.find(caller.id);
    if (found == clients_.end())
        return;
    Client& client = found->second;
    client.stream->send(encode(reply));
    client.stage = Stage::reading_reply;
    client.deadline->start(patience);
    if (client.stream->unsent() == 0)
        clients_.erase(found);
}

std::unique_ptr<os::Stream> Server::take(const Caller& caller) {
    return std::move(clients_.extract(caller.id).mapped().stream);
}

} // namespace drover::control

#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include <sys/socket.h>

#include "control/protocol.hpp"
#include "os/sockets/stream.hpp"

namespace drover::control {

struct Caller {
    std::uint64_t id = 0;
    ucred peer{};
};

class Server {
public:
    /// The request is answered by reply() or take(), then or later.
    using Handler = std::function<void(const Caller&, const Request&)>;
    using MayConnect = std::function<bool(uid_t)>;

    Server(os::Loop& loop, os::Fd listener, MayConnect may_connect, Handler handler);

    void reply(const Caller& caller, const Reply& reply);
    /// Hands the connection over, to become a worker's channel.
    std::unique_ptr<os::Stream> take(const Caller& caller);
    [[nodiscard]] bool is_connected(const Caller& caller) const { return clients_.contains(caller.id); }
    /// -1 once it has gone.
    [[nodiscard]] int descriptor_of(const Caller& caller) const {
        return is_connected(caller) ? clients_.at(caller.id).stream->fd() : -1;
    }
    [[nodiscard]] int listener() const { return listener_.get(); }

private:
    enum class Stage { asking, waiting, reading_reply };
    struct Client {
        Caller caller;
        Stage stage = Stage::asking;
        std::unique_ptr<os::Stream> stream;
        std::unique_ptr<os::Timer> deadline;
    };

    void accept_one();
    bool make_room_for(uid_t uid);
    void serve(Client& client);

    os::Loop& loop_;
    os::Fd listener_;
    MayConnect may_connect_;
    Handler handler_;
    os::Watch watch_;
    os::Timer resume_;
    std::uint64_t last_id_ = 0;
    std::map<std::uint64_t, Client> clients_;
};

} // namespace drover::control

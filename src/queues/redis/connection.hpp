#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "base/account.hpp"
#include "base/redis_address.hpp"
#include "base/units.hpp"
#include "os/sockets/lookup.hpp"
#include "os/sockets/stream.hpp"
#include "os/sockets/tls.hpp"

struct redisReader;
struct redisReply;

namespace drover::queues {

/// One connection to Redis, which is reopened for ever and never blocks. It uses only hiredis's reader and
/// formatter: hiredis's own connections resolve names on the loop and, in 0.14, miss socket errors.
class RedisConnection {
public:
    using OnReply = std::function<void(const redisReply&)>;
    struct Handlers {
        os::Callback up;
        std::function<void(const std::string& why)> down; ///< Unanswered commands are forgotten.
        OnReply pushed;                                   ///< For a reply that no command waits for.
    };

    /// A Unix socket and the files for TLS are opened with the rights of `user`, who supplied their paths.
    RedisConnection(os::Loop& loop, RedisAddress address, Account user, Handlers handlers);

    [[nodiscard]] bool is_up() const { return up_; }
    /// Why TLS has last failed, until the connection is up again.
    [[nodiscard]] const std::string& tls_error() const { return tls_error_; }
    /// Whether so much is unanswered that nothing optional should be added.
    [[nodiscard]] bool is_backed_up() const;
    /// A command that waits in the server says for how long, and must be the only one under way.
    void send(const std::vector<std::string>& command, OnReply on_reply, Seconds blocks_for = 0);
    /// Closes, reports `why`, and connects anew.
    void drop(const std::string& why);

private:
    void resolve();
    void connect_next(const std::string& last_error);
    void start_tls();
    void send_handshake();
    void write(std::string_view bytes);
    std::string receive();
    void read();
    void dispatch(const redisReply& reply);

    os::Loop& loop_;
    RedisAddress address_;
    Account user_;
    Handlers handlers_;
    os::Timer retry_;
    os::Timer deadline_;
    std::unique_ptr<os::Lookup> lookup_;
    std::vector<os::Address> untried_;
    std::unique_ptr<os::Stream> stream_;
    os::TlsCredentials tls_credentials_;
    std::optional<os::TlsSession> tls_;
    std::string tls_error_;
    std::shared_ptr<redisReader> reader_;
    std::deque<OnReply> unanswered_;
    std::size_t reply_size_ = 0;
    bool up_ = false;
    Seconds up_since_ = 0;
    Seconds next_delay_ = 0;
};

/// The text of a string, status or error reply, and else nothing.
std::string_view text_of(const redisReply& reply);

/// Whether the reply is a temporary error, such as during a failover, a restart or a long script. The command
/// may then succeed on a new connection.
bool is_temporary_error(const redisReply& reply);

} // namespace drover::queues

#include "queues/redis/connection.hpp"

#include <algorithm>
#include <cstring>

#include <hiredis/hiredis.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "os/clock.hpp"
#include "os/sockets/unix_socket.hpp"
#include "os/users.hpp"

namespace drover::queues {
namespace {

constexpr Seconds reply_timeout = 3;
constexpr Seconds shortest_reconnect_delay = 0.02;
constexpr Seconds longest_reconnect_delay = 1;
constexpr std::size_t reply_limit = 4 << 20;
constexpr int reply_array_limit = 20'000;
/// Above either of these, the connection is backed up.
constexpr std::size_t unsent_bytes_limit = 8 << 20;
constexpr std::size_t unanswered_commands_limit = 50'000;

std::shared_ptr<redisReader> make_reader() {
    std::shared_ptr<redisReader> reader(redisReaderCreate(), redisReaderFree);
    // hiredis 0.14 allocates for whatever length an array announces.
    static const redisReplyObjectFunctions stock = *reader->fn;
    static redisReplyObjectFunctions bounded = [] {
        auto functions = stock;
        functions.createArray = [](const redisReadTask* task, auto length) -> void* {
            // ROLE's list of replicas is the deepest that we ask for.
            const bool too_deep = task->parent && task->parent->parent && task->parent->parent->parent;
            return length > reply_array_limit || too_deep ? nullptr : stock.createArray(task, length);
        };
        return functions;
    }();
    reader->fn = &bounded;
    return reader;
}

os::Fd start_connecting(const os::Address& address) {
    os::Fd fd(os::check(socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                        "connect"));
    const int on = 1;
    setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const int result = connect(fd.get(), reinterpret_cast<const sockaddr*>(&address.storage), address.size);
    if (result != 0 && errno != EINPROGRESS)
        os::check(-1, "connect");
    return fd;
}

} // namespace

std::string_view text_of(const redisReply& reply) {
    return reply.str ? std::string_view(reply.str, reply.len) : std::string_view();
}

bool is_temporary_error(const redisReply& reply) {
    const auto text = reply.type == REDIS_REPLY_ERROR ? text_of(reply) : "";
    for (const char* code :
         {"READONLY", "LOADING", "BUSY", "MASTERDOWN", "MISCONF", "OOM", "NOREPLICAS", "NOAUTH"}) {
        if (text.find(code) != std::string_view::npos)
            return true;
    }
    return false;
}

RedisConnection::RedisConnection(os::Loop& loop, RedisAddress address, Account user, Handlers handlers)
    : loop_(loop), address_(std::move(address)), user_(std::move(user)), handlers_(std::move(handlers)),
      retry_(loop, [this] { resolve(); }), deadline_(loop, [this] {
          // A lookup cannot be cancelled, and a second one would only hang beside it.
          if (lookup_)
              handlers_.down("the name's lookup hangs");
          else
              connect_next("no answer in " + format_duration(reply_timeout));
      }) {
    retry_.start(0);
}

void RedisConnection::resolve() {
    if (address_.is_socket()) {
        // A Unix socket needs no lookup. The blank address stands for its one attempt.
        untried_.resize(1);
        return connect_next("");
    }
    try {
        lookup_ = std::make_unique<os::Lookup>(loop_, address_.host, address_.port,
                                               [this](auto addresses, const auto& error) {
                                                   lookup_.reset();
                                                   untried_.assign(addresses.rbegin(), addresses.rend());
                                                   connect_next(error);
                                               });
        deadline_.start(reply_timeout);
    } catch (const std::system_error& error) {
        drop(error.code().message());
    }
}

void RedisConnection::connect_next(const std::string& last_error) {
    if (untried_.empty())
        return drop(last_error);
    const auto address = untried_.back();
    untried_.pop_back();
    try {
        start_tls();
    } catch (const std::runtime_error& error) {
        tls_error_ = error.what();
        return drop(tls_error_);
    }
    try {
        const os::FileRightsOf rights(user_);
        auto fd = address_.is_socket() ? os::connect_to(address_.host, SOCK_STREAM | SOCK_NONBLOCK)
                                       : start_connecting(address);
        stream_ = std::make_unique<os::Stream>(loop_, std::move(fd), [this] { read(); });
    } catch (const std::system_error& error) {
        return connect_next(error.code().message());
    }
    reader_ = make_reader();
    reply_size_ = 0;
    unanswered_.clear();
    send_handshake();
}

void RedisConnection::start_tls() {
    if (!address_.tls)
        return;
    // The files are read for each connection, since a certificate may have been renewed.
    try {
        tls_credentials_ = os::load_tls_credentials(*address_.tls, user_);
    } catch (const std::runtime_error&) {
        // They may have gone with an old release, whose workers still have reservations.
        if (!tls_credentials_)
            throw;
    }
    tls_.emplace(tls_credentials_, *address_.tls);
}

void RedisConnection::send_handshake() {
    const auto refused = [this](const redisReply& reply) {
        if (reply.type == REDIS_REPLY_ERROR)
            drop(std::string(text_of(reply).substr(0, 200)));
    };
    if (!address_.password.empty()) {
        std::vector<std::string> auth{"AUTH", address_.username, address_.password};
        if (address_.username.empty())
            auth.erase(auth.begin() + 1);
        // A server that lacks the command quotes its arguments, so only the error's code is passed on.
        send(auth, [this](const redisReply& reply) {
            if (reply.type == REDIS_REPLY_ERROR)
                drop("it refuses the app's credentials (" +
                     std::string(text_of(reply).substr(0, text_of(reply).find(' '))) + ")");
        });
    }
    if (address_.database != 0)
        send({"SELECT", std::to_string(address_.database)}, refused);
    // Any answer will do: an ACL user may have no right to PING.
    send({"PING"}, [this](const redisReply&) {
        untried_.clear();
        up_ = true;
        up_since_ = os::now();
        tls_error_.clear();
        handlers_.up();
    });
}

bool RedisConnection::is_backed_up() const {
    return !up_ || stream_->unsent() > unsent_bytes_limit || unanswered_.size() > unanswered_commands_limit;
}

void RedisConnection::send(const std::vector<std::string>& command, OnReply on_reply, Seconds blocks_for) {
    if (!stream_)
        return;
    std::vector<const char*> words;
    std::vector<std::size_t> sizes;
    for (const auto& word : command) {
        words.push_back(word.data());
        sizes.push_back(word.size());
    }
    char* formatted = nullptr;
    const auto size =
        redisFormatCommandArgv(&formatted, static_cast<int>(words.size()), words.data(), sizes.data());
    const std::unique_ptr<char, decltype(&redisFreeCommand)> owner(formatted, redisFreeCommand);
    write({formatted, static_cast<std::size_t>(size)});
    if (unanswered_.empty() || !up_)
        deadline_.start(reply_timeout + blocks_for);
    unanswered_.push_back(std::move(on_reply));
}

void RedisConnection::write(std::string_view bytes) {
    if (!tls_)
        return stream_->send(bytes);
    tls_->write(bytes);
    stream_->send(tls_->take_output());
}

/// Throws std::runtime_error if TLS fails.
std::string RedisConnection::receive() {
    stream_->fill();
    if (!tls_)
        return stream_->take_unread();
    auto plain = tls_->read(stream_->take_unread());
    stream_->send(tls_->take_output());
    return plain;
}

void RedisConnection::read() {
    std::string data;
    try {
        data = receive();
    } catch (const std::runtime_error& error) {
        if (!up_)
            tls_error_ = error.what();
        return connect_next(error.what());
    }
    // A reply's handler may drop the connection, and this reader with it.
    const auto reader = reader_;
    redisReaderFeed(reader.get(), data.data(), data.size());
    reply_size_ += data.size();
    while (reader == reader_) {
        void* parsed = nullptr;
        const int status = redisReaderGetReply(reader.get(), &parsed);
        if (status != REDIS_OK || reply_size_ > reply_limit)
            return drop("its answer is not in the Redis protocol");
        if (!parsed)
            break;
        const std::unique_ptr<void, decltype(&freeReplyObject)> owner(parsed, freeReplyObject);
        reply_size_ = 0;
        dispatch(*static_cast<const redisReply*>(parsed));
    }
    if (reader == reader_ && stream_->ended())
        connect_next(stream_->error() != 0 ? std::strerror(stream_->error()) : "it closed the connection");
}

void RedisConnection::dispatch(const redisReply& reply) {
    if (unanswered_.empty()) {
        if (handlers_.pushed)
            handlers_.pushed(reply);
        else
            drop("it sent an answer without a request");
        return;
    }
    const auto on_reply = std::move(unanswered_.front());
    unanswered_.pop_front();
    if (unanswered_.empty())
        deadline_.stop();
    else
        deadline_.start(reply_timeout);
    on_reply(reply);
}

void RedisConnection::drop(const std::string& why) {
    // Only a connection that lasted resets the delay, or one that fails at each first use would spin.
    if (up_ && os::now() - up_since_ > longest_reconnect_delay)
        next_delay_ = 0;
    up_ = false;
    next_delay_ = std::clamp(next_delay_ * 2, shortest_reconnect_delay, longest_reconnect_delay);
    stream_.reset();
    tls_.reset();
    reader_.reset();
    unanswered_.clear();
    untried_.clear();
    deadline_.stop();
    if (!lookup_)
        retry_.start(next_delay_);
    handlers_.down(why);
}

} // namespace drover::queues

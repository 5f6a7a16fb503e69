#include "web/server.hpp"

#include <condition_variable>
#include <iostream>
#include <thread>

#include <grp.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/text.hpp"
#include "control/command_table.hpp"
#include "os/clock.hpp"
#include "os/fd.hpp"
#include "os/linking/shared_library.hpp"
#include "web/connections.hpp"
#include "web/master_channel.hpp"
#include "web/routes.hpp"

namespace drover::web {
namespace {

/// Above Connections::limit, which leaves each new connection its first second.
constexpr unsigned connection_limit = 512;
constexpr auto between_looks_at_deadlines = std::chrono::milliseconds(500);
constexpr unsigned idle_seconds = 10;
constexpr std::size_t header_limit = 32 << 10;
/// Answers that need no token are cached for this long, so that no one can keep the master busy.
constexpr Seconds public_reply_lifetime = 0.25;
constexpr Seconds public_reply_timeout = 3;
/// Each is a little more than the master gives the app for such a request.
constexpr Seconds read_reply_timeout = 300;
constexpr Seconds change_reply_timeout = 3620;
/// The master passes the listening socket as Command::extra.
constexpr int listener_descriptor = 3;

/// Linked in the usual way, this library and its TLS libraries would double the memory of a master that has
/// `http` off.
[[maybe_unused]] constexpr const char* http_library = "libmicrohttpd.so.12";

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member
#define LOADED(name) const decltype(&MHD_##name) name = LIBRARY_FUNCTION(http_library, MHD_##name)
// NOLINTEND(bugprone-macro-parentheses)

bool has_hung_up(int socket) {
    pollfd client{socket, POLLRDHUP, 0};
    return poll(&client, 1, 0) > 0;
}

struct Server {
    LOADED(start_daemon);
    LOADED(get_connection_values);
    LOADED(get_connection_info);
    LOADED(create_response_from_buffer);
    LOADED(add_response_header);
    LOADED(queue_response);
    LOADED(destroy_response);

    Access access;
    MasterChannel master;

    struct CachedReply {
        std::mutex mutex;
        control::Reply reply;
        Seconds at = long_ago;
    } health, metrics;

    /// The library closes a socket only after it has told us, so one that is listed can be shut down under
    /// this lock.
    std::mutex connections_mutex;
    std::condition_variable has_new_connection;
    Connections connections;

    int socket_of(MHD_Connection* connection) const {
        return get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    }

    template <class Change>
    auto with_connections(Change change) {
        const std::lock_guard lock(connections_mutex);
        return change(connections);
    }

    /// Sleeps while there is no connection, so that an idle server takes no CPU time.
    [[noreturn]] void enforce_deadlines() {
        std::unique_lock lock(connections_mutex);
        while (true) {
            has_new_connection.wait(lock, [this] { return !connections.empty(); });
            has_new_connection.wait_for(lock, between_looks_at_deadlines);
            for (const int socket : connections.take_those_to_end(os::now()))
                shutdown(socket, SHUT_RDWR);
        }
    }

    control::Reply ask(int socket, const control::Request& request) {
        if (request.command != "health" && request.command != "metrics") {
            if (!with_connections([&](Connections& all) { return all.may_wait_for_master(socket); }))
                return {control::no_master, "too many requests are waiting for the master; try again later"};
            // A search may read a million rows, and must not hold up the next one. A change goes on.
            const bool only_reads = control::find_command(request.command)->http == control::Http::get;
            return master.ask(request, only_reads ? read_reply_timeout : change_reply_timeout,
                              [&] { return only_reads && has_hung_up(socket); });
        }
        CachedReply& cached = request.command == "health" ? health : metrics;
        const std::lock_guard lock(cached.mutex);
        if (os::now() - cached.at > public_reply_lifetime) {
            cached.reply = master.ask(request, public_reply_timeout);
            cached.at = os::now();
        }
        return cached.reply;
    }

    std::map<std::string, std::string> values(MHD_Connection* connection, MHD_ValueKind wanted) const {
        std::map<std::string, std::string> found;
        const auto add = [](void* into, MHD_ValueKind kind, const char* name, const char* value) {
            auto& map = *static_cast<decltype(found)*>(into);
            const std::string key = kind == MHD_HEADER_KIND ? lower(name) : name;
            map[key] = value ? value : "";
            return MHD_YES;
        };
        get_connection_values(connection, wanted, add, &found);
        return found;
    }

    bool is_from_loopback(MHD_Connection* connection) const {
        const sockaddr* peer =
            get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
        if (peer->sa_family == AF_INET) {
            const auto ipv4 = ntohl(reinterpret_cast<const sockaddr_in*>(peer)->sin_addr.s_addr);
            return ipv4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
        }
        constexpr int mapped_ipv4_start = 12;
        const in6_addr& address = reinterpret_cast<const sockaddr_in6*>(peer)->sin6_addr;
        return IN6_IS_ADDR_LOOPBACK(&address) ||
               (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[mapped_ipv4_start] == IN_LOOPBACKNET);
    }

    MHD_Result send(MHD_Connection* connection, Response answer) const {
        const std::unique_ptr<MHD_Response, decltype(destroy_response)> response(
            create_response_from_buffer(answer.body.size(), answer.body.data(), MHD_RESPMEM_MUST_COPY),
            destroy_response);
        for (const auto& [name, value] :
             {std::pair{"Content-Type", answer.type.c_str()},
              {"Cache-Control", "no-store"},
              {"Content-Security-Policy",
               "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
              {"Cross-Origin-Resource-Policy", "same-origin"},
              {"Referrer-Policy", "same-origin"},
              {"X-Content-Type-Options", "nosniff"}})
            add_response_header(response.get(), name, value);
        if (answer.status == 401)
            add_response_header(response.get(), "WWW-Authenticate", "Bearer");
        return queue_response(connection, answer.status, response.get());
    }
};

/// libmicrohttpd calls this once with the headers, once for each part of the body, and then for the response.
MHD_Result handle(void* context, MHD_Connection* connection, const char* path, const char* method,
                  const char* /*version*/, const char* part, std::size_t* size, void** state) {
    Server& server = *static_cast<Server*>(context);
    auto* request = static_cast<Request*>(*state);
    if (!request) {
        request = new Request{method,
                              path,
                              server.values(connection, MHD_HEADER_KIND),
                              server.values(connection, MHD_GET_ARGUMENT_KIND),
                              "",
                              server.is_from_loopback(connection)};
        *state = request;
        if (std::strtoull(request->headers["content-length"].c_str(), nullptr, 10) > body_limit)
            return server.send(connection,
                               {413, "application/json", R"({"error":"the request is too large"})"});
        return MHD_YES;
    }
    if (*size > 0) {
        request->body.append(part, *size);
        *size = 0; // This tells the library that the part is consumed.
        return request->body.size() > body_limit ? MHD_NO : MHD_YES;
    }
    const int socket = server.socket_of(connection);
    server.with_connections([&](Connections& all) { all.handling(socket); });
    auto response =
        respond(*request, server.access, [&](const auto& command) { return server.ask(socket, command); });
    server.with_connections([&](Connections& all) { all.answering(socket, os::now()); });
    return server.send(connection, std::move(response));
}

void end_request(void* context, MHD_Connection* connection, void** state,
                 MHD_RequestTerminationCode /*why*/) {
    Server& server = *static_cast<Server*>(context);
    server.with_connections([&](Connections& all) { all.answered(server.socket_of(connection), os::now()); });
    delete static_cast<Request*>(*state);
    *state = nullptr;
}

void note_connection(void* context, MHD_Connection* connection, void** /*state*/,
                     MHD_ConnectionNotificationCode news) {
    Server& server = *static_cast<Server*>(context);
    const int socket = server.socket_of(connection);
    server.with_connections([&](Connections& all) {
        if (news == MHD_CONNECTION_NOTIFY_CLOSED)
            all.closed(socket);
        else
            all.opened(socket, os::now());
    });
    server.has_new_connection.notify_one();
}

} // namespace

void serve() {
    std::ios::sync_with_stdio(false);
    prctl(PR_SET_NAME, "drover-web");
    Server server{.access = parse_access(MasterChannel::read_line().value_or(""))};
    if (geteuid() == 0) {
        os::check(setgroups(0, nullptr), "give up root");
        os::check(setgid(server.access.gid), "give up root");
        os::check(setuid(server.access.uid), "give up root");
    }
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    const auto flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    const MHD_Daemon* started = server.start_daemon(
        flags, 0, nullptr, nullptr, handle, &server, MHD_OPTION_LISTEN_SOCKET, listener_descriptor,
        MHD_OPTION_CONNECTION_LIMIT, connection_limit, MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, header_limit, MHD_OPTION_NOTIFY_COMPLETED, end_request, &server,
        MHD_OPTION_NOTIFY_CONNECTION, note_connection, &server, MHD_OPTION_END);
    if (!started)
        throw std::runtime_error("libmicrohttpd does not start");
    std::thread([&server] { server.enforce_deadlines(); }).detach();
    server.master.run();
    // Stopping the daemon would shut down the socket, which an upgraded master still listens on.
    _exit(0);
}

} // namespace drover::web

#include "control/client.hpp"

#include <filesystem>

#include <fmt/core.h>
#include <poll.h>

#include "base/text.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/sockets/unix_socket.hpp"
#include "os/users.hpp"

namespace drover::control {
namespace {

constexpr const char* roots_socket = "/run/drover/drover.sock";

constexpr int milliseconds_until_late = 1000;

bool wait_for_answer(const os::Fd& fd, const KeepWaiting& keep_waiting) {
    const Seconds asked = os::now();
    pollfd master{fd.get(), POLLIN, 0};
    for (int timeout = milliseconds_until_late; poll(&master, 1, timeout) <= 0; timeout = 0) {
        if (!keep_waiting(os::now() - asked))
            return false;
    }
    return true;
}

Reply exchange(const os::Fd& fd, const Request& request, const KeepWaiting& keep_waiting) {
    const auto line = encode(request);
    // A master that refuses us may close before this is sent, and its reason is still there to be read.
    send(fd.get(), line.data(), line.size(), MSG_NOSIGNAL);
    if (keep_waiting && !wait_for_answer(fd, keep_waiting))
        return {no_master, "the master has not answered"};
    std::string answer;
    std::vector<char> chunk(65536);
    while (!answer.ends_with('\n')) {
        const ssize_t got = read(fd.get(), chunk.data(), chunk.size());
        if (got <= 0)
            break;
        answer.append(chunk.data(), static_cast<std::size_t>(got));
    }
    auto reply = parse_reply(answer).value_or(
        Reply{.status = failed, .text = "the master went away before it answered", .is_cut_off = true});
    if (reply.is_unknown_command)
        reply.text += fmt::format(" as `{}`; this client is version {}, so run `drover upgrade` first",
                                  request.command, DROVER_VERSION);
    return reply;
}

} // namespace

std::string default_socket() {
    if (geteuid() == 0)
        return roots_socket;
    // The first is the runtime directory of drover@.service.
    const auto unit_directory = "/run/drover-" + os::account_of(geteuid(), getegid()).name;
    std::error_code unreadable;
    return (std::filesystem::is_directory(unit_directory, unreadable)
                ? unit_directory
                : fmt::format("/tmp/drover-{}", geteuid())) +
           "/drover.sock";
}

std::vector<std::string> default_sockets() {
    return geteuid() == 0 ? std::vector<std::string>{roots_socket}
                          : std::vector<std::string>{default_socket(), roots_socket};
}

Reply ask(const std::vector<std::string>& sockets, const Request& request, const KeepWaiting& keep_waiting) {
    for (const auto& socket : sockets) {
        try {
            const auto fd = os::connect_to(socket, SOCK_STREAM);
            // Anyone can put a socket at a default path under /tmp, and report deploys that never happened.
            const uid_t owner = os::peer_of(fd.get()).uid;
            if (sockets.size() == 1 || owner == 0 || owner == geteuid())
                return exchange(fd, request, keep_waiting);
        } catch (const std::system_error& error) {
            if (error.code().value() != ENOENT && error.code().value() != ECONNREFUSED)
                return {failed, fmt::format("cannot {}", error.what())};
        }
    }
    return {no_master,
            fmt::format("no master is running at {}; if yours listens elsewhere, pass -c or --socket",
                        join(sockets, " or "))};
}

} // namespace drover::control

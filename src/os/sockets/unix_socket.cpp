#include "os/sockets/unix_socket.hpp"

#include <cstddef>

#include <sys/stat.h>
#include <sys/un.h>

namespace drover::os {
namespace {

template <class Call>
Fd open_socket(const std::string& path, int type, Call call, const std::string& what) {
    if (path.size() > socket_path_limit)
        throw std::system_error(ENAMETOOLONG, std::generic_category(), what);
    sockaddr_un address{AF_UNIX, {}};
    path.copy(address.sun_path, path.size());
    if (path.starts_with('@'))
        address.sun_path[0] = '\0';
    Fd fd(check(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), what));
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
    check(call(fd.get(), reinterpret_cast<const sockaddr*>(&address), size), what);
    return fd;
}

} // namespace

Fd listen_at(const std::string& path) {
    const auto what = "listen at " + path;
    // The caller holds the lock, so a socket that is there is stale. Any other file is someone's, and stays.
    if (struct stat info{}; lstat(path.c_str(), &info) == 0 && S_ISSOCK(info.st_mode))
        unlink(path.c_str());
    // Anyone may connect: what they may do is decided from their credentials.
    const mode_t mask = umask(0111);
    try {
        Fd fd = open_socket(path, SOCK_STREAM | SOCK_NONBLOCK, bind, what);
        umask(mask);
        check(listen(fd.get(), SOMAXCONN), what);
        return fd;
    } catch (const std::system_error&) {
        umask(mask);
        throw;
    }
}

Fd connect_to(const std::string& path, int type) {
    return open_socket(path, type, connect, "connect to " + path);
}

ucred peer_of(int fd) {
    ucred peer{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
    socklen_t size = sizeof peer;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

} // namespace drover::os

#include "os/sockets/tcp.hpp"

#include <memory>

#include <arpa/inet.h>
#include <netdb.h>

namespace drover::os {

bool is_ip_address(const std::string& text) {
    in6_addr parsed{};
    return inet_pton(AF_INET, text.c_str(), &parsed) == 1 || inet_pton(AF_INET6, text.c_str(), &parsed) == 1;
}

Fd listen_tcp(const std::string& address, int port) {
    const auto what = "listen at " + address + ", port " + std::to_string(port);
    const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
        throw std::system_error(EADDRNOTAVAIL, std::generic_category(), what);
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
    Fd fd(check(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), what));
    const int on = 1;
    setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    check(bind(fd.get(), found->ai_addr, found->ai_addrlen), what);
    check(listen(fd.get(), 128), what);
    return fd;
}

} // namespace drover::os

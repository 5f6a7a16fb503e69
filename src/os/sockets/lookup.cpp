#include "os/sockets/lookup.hpp"

#include <atomic>
#include <cstring>
#include <thread>

#include <netdb.h>
#include <sys/eventfd.h>

#include "os/linking/static_build.hpp"
#include "os/processes/signals.hpp"

namespace drover::os {

struct Lookup::Result {
    Fd finished{check(eventfd(0, EFD_CLOEXEC), "look up a name")};
    std::atomic<bool> complete = false;
    std::vector<Address> addresses;
    std::string error;

    void find(const std::string& host, int port) {
        addrinfo hints{};
        hints.ai_socktype = SOCK_STREAM;
        addrinfo* list = nullptr;
        const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list);
        if (code != 0)
            error = gai_strerror(code);
        if (code != 0 && is_static_build)
            error += " (a static build of Drover looks for host names only in /etc/hosts and DNS)";
        const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(list, freeaddrinfo);
        for (const addrinfo* entry = list; entry; entry = entry->ai_next) {
            Address& address = addresses.emplace_back();
            address.size = entry->ai_addrlen;
            std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
        }
        complete = true;
        eventfd_write(finished.get(), 1);
    }
};

Lookup::Lookup(Loop& loop, const std::string& host, int port, Done done)
    : result_(std::make_shared<Result>()),
      watch_(loop, result_->finished.get(), [this, done = std::move(done)] {
          if (!result_->complete)
              return;
          watch_.want(false, false);
          done(std::move(result_->addresses), std::move(result_->error));
      }) {
    const BlockedSignals blocked;
    std::thread([result = result_, host, port] { result->find(host, port); }).detach();
}

} // namespace drover::os

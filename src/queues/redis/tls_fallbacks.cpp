#include "queues/redis/tls_fallbacks.hpp"

#include <fmt/core.h>

namespace drover::queues {
namespace {

constexpr Seconds longest_between_tls_trials = 60;

} // namespace

void TlsFallbacks::begin(const RedisAddress& address, const Account& user, const std::string& error) {
    if (contains({address, user.uid}))
        return;
    events_.add(Level::warning, {},
                fmt::format("the master cannot use TLS for Redis at {}, so a probe polls it: {}",
                            address.label(), error));
    const RedisConnection::Handlers ignore{[] {}, [](const std::string& /*why*/) {}};
    trials_[{address, user.uid}] =
        std::make_unique<RedisConnection>(loop_, address, user, ignore, longest_between_tls_trials);
}

bool TlsFallbacks::review(const std::function<bool(const Server&)>& is_used) {
    const auto ended = std::erase_if(trials_, [&](const auto& entry) {
        const auto& [server, trial] = entry;
        if (trial->is_up())
            events_.add(Level::info, {},
                        "the master's own TLS works again for Redis at " + server.first.label());
        return trial->is_up() || !is_used(server);
    });
    return ended > 0;
}

} // namespace drover::queues

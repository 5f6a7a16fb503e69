#pragma once

#include <compare>
#include <optional>
#include <string>

#include "base/tls_settings.hpp"

namespace drover {

struct RedisAddress {
    std::string host; ///< Or the path of a Unix socket.
    int port = 0;
    std::string username;
    std::string password;
    int database = 0;
    std::optional<TlsSettings> tls;

    [[nodiscard]] bool is_socket() const { return host.starts_with('/'); }
    /// Without the credentials.
    [[nodiscard]] std::string label() const { return is_socket() ? host : host + ":" + std::to_string(port); }
    auto operator<=>(const RedisAddress&) const = default;
};

} // namespace drover

#pragma once

#include <compare>
#include <string>

namespace drover {

/// How a client opens TLS. The members mean what PHP's SSL context options mean.
struct TlsSettings {
    std::string peer_name;
    bool verifies_peer = true;
    bool verifies_name = true;
    bool allows_self_signed = false;
    bool sends_name = true;       ///< Through SNI.
    bool trusts_system = false;   ///< The host's directory of authorities counts, beside `ca_file`.
    std::string ca_file;          ///< Each file is PEM, and is left out if its path is empty.
    std::string certificate_file; ///< The client's own, with its chain.
    std::string key_file;

    auto operator<=>(const TlsSettings&) const = default;
};

} // namespace drover

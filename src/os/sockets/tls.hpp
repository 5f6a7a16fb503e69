#pragma once

// The client's side of TLS, through OpenSSL. It turns bytes into bytes, and leaves the socket to its caller.

#include <memory>
#include <string_view>

#include "base/account.hpp"
#include "base/tls_settings.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace drover::os {

/// The authorities and the client's certificate.
using TlsCredentials = std::shared_ptr<ssl_ctx_st>;

/// Reads the files with the rights of `user`, who named them. Parsing them is slow, so credentials that are
/// still in use are given again. Throws std::runtime_error, also if OpenSSL is not installed.
TlsCredentials load_tls_credentials(const TlsSettings& settings, const Account& user);

class TlsSession {
public:
    /// Throws std::runtime_error.
    TlsSession(const TlsCredentials& credentials, TlsSettings settings);

    /// Nothing is encrypted until the server has been verified. A failure shows in read(), or as silence.
    void write(std::string_view plain);
    /// Takes what came from the socket, and gives the plain text that is complete by now. Throws
    /// std::runtime_error, after which the session is of no use.
    std::string read(std::string_view encrypted);
    /// What has to go to the socket. Any other call may add to it.
    std::string take_output();

private:
    void continue_handshake();
    void verify_server() const;

    TlsSettings settings_;
    std::shared_ptr<ssl_st> ssl_;
    std::string unwritten_;
    bool is_established_ = false;
};

} // namespace drover::os

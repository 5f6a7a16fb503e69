#include "os/sockets/tls.hpp"

#include <array>
#include <map>
#include <tuple>
#include <utility>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "os/files.hpp"
#include "os/linking/shared_library.hpp"
#include "os/linking/static_build.hpp"
#include "os/paths/path_walk.hpp"
#include "os/sockets/tcp.hpp"
#include "os/users.hpp"

namespace drover::os {
namespace {

constexpr std::size_t pem_file_limit = 1 << 20;

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member
#define FROM_OPENSSL(name) const decltype(&::name) name = LIBRARY_FUNCTION("libssl.so.3", name)
// NOLINTEND(bugprone-macro-parentheses)

/// Linked in the usual way, OpenSSL would add a third to the memory of a master that needs no TLS.
struct OpenSsl {
    FROM_OPENSSL(BIO_ctrl_pending);
    FROM_OPENSSL(BIO_new);
    FROM_OPENSSL(BIO_read_ex);
    FROM_OPENSSL(BIO_s_mem);
    FROM_OPENSSL(BIO_write_ex);
    FROM_OPENSSL(ERR_clear_error);
    FROM_OPENSSL(ERR_get_error);
    FROM_OPENSSL(ERR_reason_error_string);
    FROM_OPENSSL(OPENSSL_init_ssl);
    FROM_OPENSSL(SSL_CTX_free);
    FROM_OPENSSL(SSL_CTX_load_verify_file);
    FROM_OPENSSL(SSL_CTX_new);
    FROM_OPENSSL(SSL_CTX_set_default_passwd_cb);
    FROM_OPENSSL(SSL_CTX_set_default_verify_dir);
    FROM_OPENSSL(SSL_CTX_set_options);
    FROM_OPENSSL(SSL_CTX_use_PrivateKey_file);
    FROM_OPENSSL(SSL_CTX_use_certificate_chain_file);
    FROM_OPENSSL(SSL_connect);
    FROM_OPENSSL(SSL_ctrl);
    FROM_OPENSSL(SSL_free);
    FROM_OPENSSL(SSL_get0_peer_certificate);
    FROM_OPENSSL(SSL_get_error);
    FROM_OPENSSL(SSL_get_rbio);
    FROM_OPENSSL(SSL_get_verify_result);
    FROM_OPENSSL(SSL_get_wbio);
    FROM_OPENSSL(SSL_new);
    FROM_OPENSSL(SSL_read_ex);
    FROM_OPENSSL(SSL_set_bio);
    FROM_OPENSSL(SSL_write_ex);
    FROM_OPENSSL(TLS_client_method);
    FROM_OPENSSL(X509_check_host);
    FROM_OPENSSL(X509_check_ip_asc);
    FROM_OPENSSL(X509_verify_cert_error_string);
};

const OpenSsl& openssl() {
    static const OpenSsl functions;
    return functions;
}

/// Throws with OpenSSL's own reason.
void require_tls(bool has_succeeded, const std::string& what) {
    const char* reason =
        has_succeeded ? nullptr : openssl().ERR_reason_error_string(openssl().ERR_get_error());
    openssl().ERR_clear_error();
    if (!has_succeeded)
        throw std::runtime_error(reason ? what + ": " + reason : what);
}

/// The contents of the three files.
struct PemTexts {
    std::string authorities;
    std::string certificate;
    std::string key;

    auto operator<=>(const PemTexts&) const = default;
};

PemTexts read_pem_files(const TlsSettings& settings, const Account& user) {
    const FileRightsOf rights(user);
    const auto read = [](const std::string& path) {
        auto text = path.empty() ? "" : read_file(path, pem_file_limit + 1);
        if (!path.empty() && (text.empty() || text.size() > pem_file_limit))
            throw std::runtime_error(path + " is empty, or larger than 1M");
        return text;
    };
    return {read(settings.ca_file), read(settings.certificate_file), read(settings.key_file)};
}

TlsCredentials parse_credentials(const PemTexts& texts, const TlsSettings& settings) {
    const OpenSsl& ssl = openssl();
    // The host's openssl.cnf is for another version, and can name shared libraries to load.
    if (is_static_build)
        ssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
    TlsCredentials credentials(ssl.SSL_CTX_new(ssl.TLS_client_method()), ssl.SSL_CTX_free);
    SSL_CTX* context = credentials.get();
    require_tls(context != nullptr, "cannot set up TLS");
    // The server is verified once, after the first handshake.
    ssl.SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    // OpenSSL would ask on the terminal for a key's passphrase.
    ssl.SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
    if (settings.trusts_system)
        ssl.SSL_CTX_set_default_verify_dir(context);
    if (!texts.authorities.empty()) {
        const Fd file = memory_file(texts.authorities);
        require_tls(ssl.SSL_CTX_load_verify_file(context, path_of(file).c_str()) == 1,
                    "cannot use " + settings.ca_file);
    }
    if (!texts.certificate.empty()) {
        const Fd certificate = memory_file(texts.certificate);
        require_tls(ssl.SSL_CTX_use_certificate_chain_file(context, path_of(certificate).c_str()) == 1,
                    "cannot use " + settings.certificate_file);
        const Fd key = memory_file(texts.key);
        require_tls(ssl.SSL_CTX_use_PrivateKey_file(context, path_of(key).c_str(), SSL_FILETYPE_PEM) == 1,
                    "cannot use " + settings.key_file);
    }
    return credentials;
}

} // namespace

TlsCredentials load_tls_credentials(const TlsSettings& settings, const Account& user) {
    static std::map<std::pair<PemTexts, bool>, std::weak_ptr<ssl_ctx_st>> in_use;
    std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
    auto key = std::pair(read_pem_files(settings, user), settings.trusts_system);
    if (const auto found = in_use.find(key); found != in_use.end())
        return found->second.lock();
    auto credentials = parse_credentials(key.first, settings);
    in_use.emplace(std::move(key), credentials);
    return credentials;
}

TlsSession::TlsSession(const TlsCredentials& credentials, TlsSettings settings)
    : settings_(std::move(settings)), ssl_(openssl().SSL_new(credentials.get()), openssl().SSL_free) {
    const OpenSsl& ssl = openssl();
    require_tls(ssl_ != nullptr, "cannot set up TLS");
    ssl.SSL_set_bio(ssl_.get(), ssl.BIO_new(ssl.BIO_s_mem()), ssl.BIO_new(ssl.BIO_s_mem()));
    if (settings_.sends_name && !is_ip_address(settings_.peer_name))
        ssl.SSL_ctrl(ssl_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                     settings_.peer_name.data());
    continue_handshake();
}

void TlsSession::continue_handshake() {
    openssl().ERR_clear_error();
    const int result = openssl().SSL_connect(ssl_.get());
    if (result != 1 && openssl().SSL_get_error(ssl_.get(), result) == SSL_ERROR_WANT_READ)
        return;
    require_tls(result == 1, "the TLS handshake fails");
    verify_server();
    is_established_ = true;
    write(std::exchange(unwritten_, {}));
}

/// As PHP does, a name may match the subject even beside alternative names. OpenSSL is stricter with
/// wildcards.
void TlsSession::verify_server() const {
    const OpenSsl& ssl = openssl();
    X509* certificate = ssl.SSL_get0_peer_certificate(ssl_.get());
    if (!certificate && (settings_.verifies_peer || settings_.verifies_name))
        throw std::runtime_error("it shows no certificate");
    const long verdict = ssl.SSL_get_verify_result(ssl_.get());
    const bool is_excused = settings_.allows_self_signed && verdict == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT;
    if (settings_.verifies_peer && verdict != X509_V_OK && !is_excused)
        throw std::runtime_error(std::string("its certificate is not trusted: ") +
                                 ssl.X509_verify_cert_error_string(verdict));
    if (!settings_.verifies_name)
        return;
    const std::string& name = settings_.peer_name;
    const bool matches = ssl.X509_check_ip_asc(certificate, name.c_str(), 0) == 1 ||
                         ssl.X509_check_host(certificate, name.c_str(), name.size(),
                                             X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT, nullptr) == 1;
    if (!matches)
        throw std::runtime_error("its certificate is not for the name " + name);
}

void TlsSession::write(std::string_view plain) {
    std::size_t written = 0;
    if (!is_established_)
        unwritten_ += plain;
    else if (!plain.empty())
        openssl().SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &written);
}

std::string TlsSession::read(std::string_view encrypted) {
    const OpenSsl& ssl = openssl();
    std::size_t size = 0;
    ssl.BIO_write_ex(ssl.SSL_get_rbio(ssl_.get()), encrypted.data(), encrypted.size(), &size);
    if (!is_established_)
        continue_handshake();
    if (!is_established_)
        return "";
    std::string plain;
    std::array<char, 16384> chunk; // NOLINT(cppcoreguidelines-pro-type-member-init)
    ssl.ERR_clear_error();
    while (ssl.SSL_read_ex(ssl_.get(), chunk.data(), chunk.size(), &size) == 1)
        plain.append(chunk.data(), size);
    // After the server's goodbye the socket ends too, which the caller sees.
    const int error = ssl.SSL_get_error(ssl_.get(), 0);
    require_tls(error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN, "TLS fails");
    return plain;
}

std::string TlsSession::take_output() {
    BIO* output = openssl().SSL_get_wbio(ssl_.get());
    std::string bytes(openssl().BIO_ctrl_pending(output), '\0');
    std::size_t size = 0;
    openssl().BIO_read_ex(output, bytes.data(), bytes.size(), &size);
    return bytes;
}

} // namespace drover::os

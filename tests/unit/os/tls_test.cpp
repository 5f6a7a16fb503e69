#include "os/sockets/tls.hpp"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include "os/files.hpp"
#include "os/paths/path_walk.hpp"
#include "os/users.hpp"

using namespace drover;

TEST_CASE("TLS: a file that holds no certificate is refused by its name") {
    const os::Fd file = os::memory_file("not PEM");
    const TlsSettings settings{.ca_file = os::path_of(file)};
    CHECK_THROWS_WITH(os::load_tls_credentials(settings, os::account_of(geteuid(), getegid())),
                      doctest::Contains(("cannot use " + settings.ca_file).c_str()));
}

TEST_CASE("TLS: a key is read with the rights of the user who named it") {
    const Account nobody =
        geteuid() == 0 ? os::account_of(65534, 65534) : os::account_of(geteuid(), getegid());
    const os::Fd key = os::memory_file("secret");
    REQUIRE(fchmod(key.get(), 0) == 0);
    CHECK_THROWS_WITH(os::load_tls_credentials({.key_file = os::path_of(key)}, nobody),
                      doctest::Contains("Permission denied"));
}

TEST_CASE("TLS: nothing is sent before the handshake, and an answer in clear is refused") {
    const TlsSettings settings{.peer_name = "redis.example"};
    os::TlsSession session(os::load_tls_credentials(settings, os::account_of(geteuid(), getegid())),
                           settings);
    const auto hello = session.take_output();
    CHECK(hello.find("redis.example") != std::string::npos);
    session.write("AUTH hunter2");
    CHECK(session.take_output().empty());
    CHECK_THROWS_WITH(session.read("-ERR unknown command\r\n"), doctest::Contains("the TLS handshake fails"));
}

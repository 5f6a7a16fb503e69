#include <doctest/doctest.h>

#include "os/linking/static_build.hpp"

using drover::os::directory_services;

TEST_CASE("static build: the network directories in nsswitch.conf are found") {
    CHECK(directory_services("passwd: files systemd\ngroup: files sss\n", "passwd").empty());
    CHECK(directory_services("passwd: files systemd\ngroup: files sss\n", "group") == "sss");
    CHECK(directory_services("passwd:\tldap [NOTFOUND=return]  compat\twinbind\r\n", "passwd") ==
          "ldap, winbind");
    CHECK(directory_services("# passwd: ldap\npasswd: files # was: nis\n", "passwd").empty());
    CHECK(directory_services("", "passwd").empty());
}

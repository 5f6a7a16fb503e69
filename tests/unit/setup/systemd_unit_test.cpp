#include <doctest/doctest.h>

#include "setup/draft.hpp"
#include "setup/systemd_unit.hpp"

TEST_CASE("systemd unit: it starts this binary with this file") {
    const auto unit = drover::setup::system_unit("/opt/my tools/drover", "/srv/@binary@.yaml");
    CHECK(unit.find("\nExecStart=\"/opt/my tools/drover\" run --config /srv/@binary@.yaml\n") !=
          std::string::npos);
    CHECK(unit.find("\nKillMode=process\n") != std::string::npos);
    CHECK(unit.find("man:") == std::string::npos);
    const auto per_user = drover::setup::per_user_unit("/usr/local/bin/drover");
    CHECK(per_user.find("\nExecReload=/usr/local/bin/drover reload --config /etc/drover/%i.yaml\n") !=
          std::string::npos);
}

TEST_CASE("systemd unit: a path that systemd would misread is refused") {
    for (const char* path : {"/a\nUser=nobody", "/100%", "/$HOME", "/a\"b", "/a\\b"}) {
        CHECK_THROWS_AS(drover::setup::system_unit(path, "/a.yaml"), drover::setup::InputError);
        CHECK_THROWS_AS(drover::setup::system_unit("/drover", path), drover::setup::InputError);
    }
}

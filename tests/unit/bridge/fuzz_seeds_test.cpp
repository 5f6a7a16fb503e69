// A fuzzer follows coverage, and in a short run rarely gets far from its seeds. So they must reach every kind
// of input themselves.

#include <doctest/doctest.h>

#include "bridge/protocol/messages.hpp"
#include "config/load.hpp"
#include "os/files.hpp"

using namespace drover;

TEST_CASE("fuzz seeds: each type of message has one that is accepted") {
    for (const auto& type : bridge::message_types()) {
        const auto seed = os::read_if_there(SOURCE_ROOT "/tests/fuzz/seeds/messages/" + type);
        CHECK_MESSAGE(bridge::parse_message(seed).has_value(), type);
    }
}

TEST_CASE("fuzz seeds: each file is valid, so that it reaches the policy") {
    const auto files = os::match_files(SOURCE_ROOT "/tests/fuzz/seeds/config", "*.yaml");
    REQUIRE(files.size() >= 3);
    for (const auto& file : files) {
        const auto loaded = config::load_text(os::read_if_there(file), SOURCE_ROOT "/tests/app/drover.yaml");
        CHECK_MESSAGE(!loaded.problems.has_errors(), file);
    }
}

// Rules that each row of the table of commands has to keep.

#include <set>

#include <doctest/doctest.h>

#include "control/command_table.hpp"
#include "os/files.hpp"

using namespace drover;
using namespace drover::control;

TEST_CASE("command table: each name stands once, and each row can be typed or sent") {
    std::set<std::string> names;
    for (const Command& command : commands()) {
        const std::string name = command.name;
        CAPTURE(name);
        CHECK(names.insert(name).second);
        CHECK((command.help != nullptr || command.who != Who::not_sent));
        CHECK((command.http == Http::none || command.who != Who::not_sent));
    }
}

TEST_CASE("command table: an argument names only arguments and requests that exist") {
    for (const Command& command : commands()) {
        std::set<std::string> earlier;
        for (const Argument& argument : command.arguments) {
            CAPTURE(argument.key());
            for (const char* excluded : argument.excludes)
                CHECK(earlier.contains(excluded));
            CHECK((argument.sends == nullptr || find_command(argument.sends) != nullptr));
            CHECK(earlier.insert(argument.key()).second);
        }
    }
}

TEST_CASE("command table: the manual has each command that the help lists") {
    const auto manual = os::read_if_there(SOURCE_ROOT "/docs/commands.md");
    for (const Command& command : commands()) {
        const std::string name = command.name;
        if (command.is_listed())
            CHECK_MESSAGE(manual.find("`" + name) != std::string::npos, name, " is not in docs/commands.md");
    }
}

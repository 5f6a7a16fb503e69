#include <doctest/doctest.h>

#include "base/json.hpp"
#include "control/command_table.hpp"
#include "web/connections.hpp"
#include "web/routes.hpp"

using namespace drover;
using web::Connections;

namespace {

struct ReadToken {
    std::string masters_answer = "{}";
    int asked = 0;

    web::Response send(const std::string& method, const std::string& command,
                       const std::map<std::string, std::string>& query = {}) {
        const web::Access access{.token = "all-of-it", .read_token = "only-looks"};
        const web::Request request{method,
                                   "/api/" + command,
                                   {{"host", "localhost"}, {"authorization", "Bearer only-looks"}},
                                   query};
        return web::respond(request, access, [&](const control::Request&) {
            ++asked;
            return control::Reply{control::done, masters_answer};
        });
    }
};

} // namespace

TEST_CASE_FIXTURE(ReadToken,
                  "read_token: each route that shows is open, and none that changes reaches the master") {
    for (const auto& command : control::commands()) {
        CAPTURE(command.name);
        asked = 0;
        if (command.http == control::Http::get)
            CHECK(send("GET", command.name).status == 200);
        if (command.http != control::Http::post)
            continue;
        for (const char* name : {command.name, command.newer_name ? command.newer_name : command.name}) {
            CHECK(send("POST", name).status == 403);
            CHECK(send("GET", name).status == 405);
        }
        CHECK(asked == 0);
    }
}

TEST_CASE_FIXTURE(ReadToken, "read_token: arguments are neither shown nor searched") {
    masters_answer = to_line({{"arguments", "card: 4111"},
                              {"payload", "4111"},
                              {"exception", "Declined (twice)\n#0 /a/Pay.php(12): Card->charge('4111', 5)\n"
                                            "#1 [internal function]: pay('4111')\n#2 {main}"}});
    for (const char* command : {"failed-show", "jobs-show"}) {
        const Json job = Json::parse(send("GET", command).body);
        CHECK(job["arguments"].is_null());
        CHECK(job["payload"].is_null());
        CHECK(job["exception"] == "Declined (twice)\n#0 /a/Pay.php(12): Card->charge()\n"
                                  "#1 [internal function]: pay()\n#2 {main}");
    }
    for (const char* command : {"failed-list", "jobs-list", "jobs-count"}) {
        CHECK(send("GET", command, {{"search", "41"}}).status == 403);
        CHECK(send("GET", command, {{"search", "0b9f2c1e-5a55-4c1b-9d3e-7f6a8b2c4d10"}}).status == 200);
    }
    CHECK(send("GET", "failed-list", {{"search", "41"}, {"state", "ended"}}).status == 403);
    CHECK(send("GET", "jobs-list", {{"search", "41"}, {"state", "ended"}}).status == 200);
}

TEST_CASE("web connections: a request and an answer each have a deadline, and a command has none") {
    Connections connections;
    for (const int id : {1, 2, 3})
        connections.opened(id, 0);
    connections.handling(2);
    connections.handling(3);
    connections.answering(3, 5);
    CHECK(connections.take_those_to_end(9.9).empty());
    CHECK(connections.take_those_to_end(10) == std::vector{1});
    connections.answered(3, 60);
    CHECK(connections.take_those_to_end(69).empty());
    CHECK(connections.take_those_to_end(1000) == std::vector{3});
}

TEST_CASE("web connections: the oldest slow one makes room, and commands cannot take every place") {
    Connections connections;
    std::size_t commands = 0;
    const int limit = static_cast<int>(Connections::limit);
    for (int id = 0; id < limit; ++id) {
        connections.opened(id, 0);
        connections.handling(id);
        if (connections.may_wait_for_master(id))
            ++commands;
        else
            connections.answering(id, id / 100.0);
    }
    CHECK(commands == Connections::command_limit);
    CHECK(connections.take_those_to_end(2).empty());
    // The new ones have the earliest deadlines, and stay all the same.
    connections.opened(100, 2);
    connections.opened(101, 2);
    const int first_reader = static_cast<int>(commands);
    CHECK(connections.take_those_to_end(2) == std::vector{first_reader, first_reader + 1});
    CHECK_FALSE(connections.may_wait_for_master(100));
    connections.closed(0);
    CHECK(connections.may_wait_for_master(100));
}

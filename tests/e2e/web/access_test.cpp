#include <arpa/inet.h>
#include <sys/socket.h>

#include "support/browser.hpp"

using namespace e2e;

namespace {

/// A client that has sent the start of a request, and is in no hurry with the rest.
os::Fd slow_client(int port) {
    os::Fd fd(os::check(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "create a socket"));
    const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
    os::check(connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
    const std::string_view start = "GET /healthz HTTP/1.1\r\nX-Slow: ";
    send(fd.get(), start.data(), start.size(), MSG_NOSIGNAL);
    return fd;
}

bool takes_another_byte(const os::Fd& fd) {
    return send(fd.get(), "x", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

} // namespace

TEST_CASE_FIXTURE(WebSite,
                  "clients that send a request byte by byte keep no health check out, and are cut off") {
    start("main: {workers: 1}");
    REQUIRE(fetch("/healthz").status == 200);
    std::vector<os::Fd> clients;
    clients.reserve(200);
    for (int i = 0; i < 200; ++i)
        clients.push_back(slow_client(port.number));
    CHECK(fetch("/healthz").body == "ok\n");
    CHECK(api("status")["state"] == "running");
    AWAIT(std::ranges::count_if(clients, takes_another_byte) == 0);
}

TEST_CASE_FIXTURE(WebSite,
                  "read_token shows all but jobs' arguments, changes nothing, and outlasts an old link") {
    const std::string token = "only-for-looking-at-it";
    top_keys = fmt::format("http: {{listen: {}, read_token: {}}}\n", port.number, token);
    app_keys = "programs: {idle: {command: sleep 999}}";
    start("main: {workers: 1}");
    dispatch({{"id", "card-4111"}, {"do", "throw"}, {"with", "declined"}});
    AWAIT(failed_jobs().size() == 1);
    hold("running-4111");
    dispatch({{"id", "waiting-4111"}, {"queue", "parked"}});
    must({"upgrade"});

    const auto look = [&](const std::string& path, Words options = {}) {
        options.insert(options.end(), {"-H", "Authorization: Bearer " + token});
        return fetch("/api/" + path, options);
    };
    const auto shows_arguments = [](const std::string& text) {
        return contains(text, "card-4111") || contains(text, "ing-4111");
    };
    const std::string failed = api("failed-list")["jobs"][0]["id"];
    Words paths{"failed-show?ids=" + failed};
    const Json listed = api("jobs-list");
    for (const Json& job : listed["jobs"])
        paths.push_back("jobs-show?ids=" + job["id"].get<std::string>());
    REQUIRE(paths.size() == 3);
    for (const auto& path : paths)
        CHECK(shows_arguments(api(path).dump()));
    paths.insert(paths.end(),
                 {"status", "timeline", "recent", "jobs-list", "failed-list", "jobs-list?state=ended"});
    for (const auto& path : paths) {
        const Page page = look(path);
        CHECK_MESSAGE(page.status == 200, path);
        CHECK_FALSE_MESSAGE(shows_arguments(page.body), page.body);
    }
    CHECK(look("pause", {"-d", "{}"}).status == 403);
    CHECK(look("failed-forget", {"-d", R"({"all": true})"}).status == 403);
    CHECK(pool()["state"] == "running");
    CHECK(failed_jobs().size() == 1);

    // The link that people already have becomes the read-only one, and the full one is made anew.
    const auto handed_out = bearer();
    const auto keys = std::exchange(top_keys, fmt::format("http: {{listen: {}, read_token: {}}}\n",
                                                          port.number, split(handed_out, ' ').back()));
    configure("main: {workers: 1}");
    must({"reload"});
    CHECK(fetch("/api/pause", {"-H", handed_out, "-d", "{}"}).status == 403);
    CHECK(api("access")["read_only"] == false);
    top_keys = keys;
    configure("main: {workers: 1}");
    must({"reload"});

    NEEDS_BROWSER();
    Child browser(
        {.argv = {"node", SOURCE_ROOT "/tests/browser/read-only.mjs", origin + "/?token=" + token, link()},
         .env = os::own_environment()});
    CHECK_MESSAGE(browser.wait(200) == 0, browser.text());
}

#pragma once

#include <sys/socket.h>

#include "os/files.hpp"
#include "support/web.hpp"

#define NEEDS_BROWSER() SKIP_UNLESS(!variable("DROVER_TEST_NODE").empty(), "needs Chromium and Node")
/// On a failure, it shows what the page says.
#define AWAIT_ON(browser, ...)                                                                               \
    REQUIRE_MESSAGE(e2e::eventually([&]() -> bool { return __VA_ARGS__; }),                                  \
                    "never true: " #__VA_ARGS__ "\n", (browser).text("body").substr(0, 3000))

namespace e2e {

/// A real browser. tests/browser/driver.mjs has the commands.
class Browser {
public:
    explicit Browser(const std::string& address, const std::string& kind = "chromium") {
        std::array<int, 2> ends{};
        os::check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "create a socket");
        to_driver_ = os::Fd(ends[0]);
        {
            const os::Fd theirs(ends[1]);
            driver_.emplace(os::Command{.argv = {"node", SOURCE_ROOT "/tests/browser/driver.mjs", kind},
                                        .env = os::own_environment(),
                                        .input = theirs.get(),
                                        .output = theirs.get()});
        }
        ask("open", address);
    }

    ~Browser() {
        shutdown(to_driver_.get(), SHUT_WR);
        driver_->wait(20);
    }

    Browser(const Browser&) = delete;
    Browser& operator=(const Browser&) = delete;

    template <class... Values>
    Json ask(const char* command, const Values&... values) {
        os::write_all(to_driver_.get(), to_line(Json::array({command, Json(values)...})), "ask the browser");
        std::string line;
        for (char c = 0; c != '\n' && read(to_driver_.get(), &c, 1) == 1;)
            line += c;
        REQUIRE_MESSAGE(Json::accept(line), line);
        const Json answer = Json::parse(line);
        REQUIRE_MESSAGE(answer.contains("result"), std::string(command), " ",
                        to_line(Json::array({Json(values)...})), answer.value("error", ""));
        return answer["result"];
    }

    /// The control or link with this label, in the row with this text. It waits until that can be pressed.
    void press(const std::string& label, const std::string& row = "") { ask("press", label, row); }
    std::string text(const std::string& selector = "main") { return ask("text", selector); }
    bool shows(const std::string& part, const std::string& selector = "main") {
        return contains(text(selector), part);
    }
    long count(const std::string& selector) { return ask("count", selector); }
    Json rows(const std::string& table) { return ask("rows", table); }
    /// Its figure and its note, as "12\n0 more delayed".
    std::string tile(const std::string& label) {
        return text(fmt::format(R"(.tile[aria-label="{}"] :is(b, small))", label));
    }
    Json backlog(const std::string& line) { return ask("line", "Backlog and workers", line); }
    void check_no_faults() { CHECK(ask("faults") == Json::array()); }

private:
    os::Fd to_driver_;
    std::optional<Child> driver_;
};

} // namespace e2e

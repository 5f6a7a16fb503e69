#pragma once

#include "base/text.hpp"
#include "support/site.hpp"

namespace e2e {

struct Page {
    int status = 0;
    std::string body;
};

/// A site with `http` on.
struct WebSite : Site {
    Port port;
    const std::string origin = "http://127.0.0.1:" + std::to_string(port.number);

    explicit WebSite(const Words& redis_options = {}) : Site(redis_options) {
        top_keys = "http: {listen: " + std::to_string(port.number) + ", hosts: [queues.test]}\n";
    }

    [[nodiscard]] std::string link() const { return std::string(trim(must({"dashboard"}))); }
    [[nodiscard]] std::string bearer() const { return "Authorization: Bearer " + split(link(), '=').back(); }

    /// `options` are curl's.
    [[nodiscard]] Page fetch(const std::string& path, Words options = {}) const {
        options.insert(options.begin(),
                       {"curl", "-q", "-s", "--noproxy", "*", "-w", "%{http_code}", origin + path});
        const auto text = run(options).text;
        return {std::stoi(text.substr(text.size() - 3)), text.substr(0, text.size() - 3)};
    }

    [[nodiscard]] Json api(const std::string& path) const {
        const auto page = fetch("/api/" + path, {"-H", bearer()});
        REQUIRE_MESSAGE(page.status == 200, page.body);
        return Json::parse(page.body);
    }
};

} // namespace e2e

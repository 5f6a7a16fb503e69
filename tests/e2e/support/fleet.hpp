#pragma once

#include <deque>

#include "control/client.hpp"
#include "os/processes/process.hpp"
#include "support/site.hpp"

namespace e2e {

/// Several masters on one app. The fleet's Redis is reached through a proxy of each one's own.
struct Fleet : Site {
    struct Host {
        std::string name;
        Proxy proxy;
        std::unique_ptr<Child> master;

        Host(std::string its_name, int redis_port) : name(std::move(its_name)), proxy(redis_port) {}
    };

    Redis meeting{shared("")};
    std::deque<Host> hosts;
    bool uses_apps_redis = false;
    std::string pools;

    Fleet() { switch_to("one"); }
    ~Fleet() {
        for (Host& host : hosts) {
            const auto text = host.master->text();
            CHECK_FALSE(contains(text, "Sanitizer"));
            if (std::uncaught_exceptions() > 0)
                fmt::print("{}'s log ends:\n{}\n", host.name,
                           text.substr(text.size() - std::min<std::size_t>(text.size(), 1500)));
        }
    }

    void boot(Host& host, const os::Environment& env = {}) {
        const auto its_redis =
            uses_apps_redis ? "" : fmt::format(", redis: {{host: 127.0.0.1, port: {}}}", host.proxy.port());
        put(root + "/" + host.name + ".yaml",
            fmt::format(
                "socket: run/{0}.sock\nstate_directory: run/state\napps:\n  shop:\n    directory: current\n"
                "    share_opcache: {1}\n    fleet: {{host_name: {0}{2}}}\n    pools: {{{3}}}\n    {4}\n",
                host.name, forks(), its_redis, pools, app_keys));
        host.master =
            std::make_unique<Child>(os::Command{{binary, "run", "-c", host.name + ".yaml"}, env, root});
        AWAIT(on(host, {"status"}).status == 0);
    }

    /// The last one's clock is wrong, if there is a `skew`.
    void boot_all(int count, const std::string& its_pools, const os::Environment& skew = {}) {
        pools = its_pools;
        for (int i = 0; i < count; ++i)
            boot(hosts.emplace_back(fmt::format("h{}", i), meeting.port()),
                 i + 1 == count ? skew : os::Environment());
        AWAIT(std::ranges::all_of(hosts, [&](const Host& host) {
            const Json its_app = app_on(host);
            return its_app["pools"][0]["fleet_hosts"] == count && its_app["pools"][0]["depth"] != "pending";
        }));
    }

    Result on(const Host& host, Words words) const {
        words.insert(words.end(), {"--socket", "run/" + host.name + ".sock"});
        return drover(words);
    }

    [[nodiscard]] Json app_on(const Host& host) const {
        return Json::parse(control::ask({root + "/run/" + host.name + ".sock"}, {"status"}).text)["apps"][0];
    }

    Host& host_of(const std::string& job) {
        AWAIT(started(job) > 0);
        const auto worker = os::find_process(starts(job)[0]["pid"]).value_or(os::Process{});
        const auto host = std::ranges::find_if(
            hosts, [&](const Host& each) { return each.master->pid() == worker.parent; });
        REQUIRE(host != hosts.end());
        return *host;
    }
};

} // namespace e2e

// The dashboard behind a proxy, and a fleet across a network that splits.

#include <csignal>

#include <fcntl.h>
#include <sched.h>

#include "support/browser.hpp"
#include "support/servers.hpp"

using namespace e2e;

namespace {

/// One worker process, with every file in the site's own directory.
constexpr const char* nginx_file = R"(daemon off;
master_process off;
pid nginx.pid;
error_log stderr notice;
events {{}}
http {{
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{0} ssl;
    ssl_certificate proxy.pem;
    ssl_certificate_key proxy.pem.key;
    location /queues/ {{
      proxy_pass {1}/;
      proxy_set_header X-Forwarded-For $remote_addr;
      proxy_read_timeout 1h;
    }}
    location /other/ {{
      proxy_pass {1}/;
    }}
  }}
}}
)";

/// While it lasts, this test and all that it starts are in a network of their own.
class OwnNetwork {
public:
    OwnNetwork() : before_(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)) {
        os::check(unshare(CLONE_NEWNET), "make a network namespace");
        must_run({.argv = {"ip", "link", "set", "lo", "up"}});
    }
    ~OwnNetwork() { setns(before_.get(), CLONE_NEWNET); }
    OwnNetwork(const OwnNetwork&) = delete;
    OwnNetwork& operator=(const OwnNetwork&) = delete;

private:
    os::Fd before_;
};

constexpr const char* near_address = "10.77.0.1";
constexpr const char* far_address = "10.77.0.2";

/// A second namespace, with a cable to the test's own and to nothing else.
class FarHost {
public:
    FarHost() : keeper_({.argv = {"unshare", "--net", "sh", "-c", "echo ready; exec sleep 3600"}}) {
        AWAIT(contains(keeper_.text(), "ready"));
        must_run({.argv = {"ip", "link", "add", "name", "near", "type", "veth", "peer", "name", "far",
                           "netns", std::to_string(keeper_.pid())}});
        must_run({.argv = {"ip", "address", "add", fmt::format("{}/24", near_address), "dev", "near"}});
        must_run({.argv = {"ip", "link", "set", "near", "up"}});
        must_run({.argv = inside({"ip", "address", "add", fmt::format("{}/24", far_address), "dev", "far"})});
        must_run({.argv = inside({"ip", "link", "set", "far", "up"})});
    }

    [[nodiscard]] Words inside(Words words) const {
        words.insert(words.begin(), {"nsenter", "--net", "--target", std::to_string(keeper_.pid())});
        return words;
    }

    /// Packets vanish, and no connection is told.
    static void split() { must_run({.argv = {"ip", "route", "add", "blackhole", far_address}}); }
    static void mend() { must_run({.argv = {"ip", "route", "del", "blackhole", far_address}}); }

private:
    Child keeper_;
};

} // namespace

TEST_CASE_FIXTURE(WebSite, "in a browser, the dashboard works behind nginx, with TLS and under a path") {
    NEEDS_BROWSER();
    SKIP_UNLESS(is_installed("/usr/sbin/nginx"), "needs nginx");
    start("main: {workers: 1}");
    dispatch({{"id", "stuck"}, {"do", "throwUntil"}, {"with", "mended"}});
    AWAIT(failed_jobs().size() == 1);
    make_certificate(root + "/proxy.pem");
    const Port proxy_port;
    put(root + "/nginx.conf", fmt::format(nginx_file, proxy_port.number, origin));
    const Child nginx({.argv = {"/usr/sbin/nginx", "-p", root, "-c", "nginx.conf", "-e", "stderr"}});
    const auto outside = fmt::format("https://127.0.0.1:{}", proxy_port.number);
    const auto status_of = [&](const std::string& path) {
        return run({"curl", "-q", "-sk", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}",
                    outside + path})
            .text;
    };
    AWAIT(status_of("/queues/healthz") == "200");
    CHECK(status_of("/queues/metrics") == "401");

    Browser browser(outside + "/queues" + link().substr(origin.size() + 1));
    AWAIT_ON(browser, browser.tile("Failed").starts_with("1\n"));
    CHECK(browser.ask("evaluate", "location.href") == outside + "/queues/#overview?app=shop");
    // Another master may be under another path, and must not be sent this one's token.
    browser.ask("open", outside + "/other/");
    AWAIT_ON(browser, browser.shows("Sign in", "body"));

    browser.ask("open", outside + "/queues/#failed");
    open("mended");
    browser.press("Retry", "App\\Jobs\\Task");
    AWAIT(ended("stuck") == 1);
    AWAIT_ON(browser, browser.shows("No failed jobs"));
    must({"stop"});
    AWAIT_ON(browser, browser.shows("Drover does not answer", ".banner"));
    browser.check_no_faults();
}

TEST_CASE("in a browser, a host behind a split of the network is silent, and no job is lost") {
    NEEDS_BROWSER();
    SKIP_UNLESS(run({"unshare", "--net", "ip", "link", "add", "name", "a", "type", "veth"}).status == 0,
                "needs network namespaces");
    const OwnNetwork network;
    const FarHost far;
    WebSite site({"--bind", "127.0.0.1", near_address, "--protected-mode", "no"});
    site.dotenv["REDIS_HOST"] = near_address;
    site.dotenv["RETRY_AFTER"] = "10";
    site.app_keys = "fleet: {host_name: near}";
    site.start("main: {workers: 1, tries: 3, timeout: 0}");
    put(site.root + "/far.yaml",
        "socket: run/far.sock\nstate_directory: run/state\napps:\n  shop:\n    directory: current\n"
        "    fleet: {host_name: far}\n    pools: {main: {workers: 2, tries: 3, timeout: 0}}\n");
    Child far_master({.argv = far.inside({site.binary, "run", "-c", "far.yaml"}), .directory = site.root});
    site.dispatch({{"id", "long"}, {"count", 3}, {"do", "hold"}, {"with", "gate"}});
    AWAIT(site.started("long") == 3);
    Browser browser(site.link() + "#hosts");
    AWAIT_ON(browser, browser.shows("3 workers, 3 busy"));

    FarHost::split();
    AWAIT_ON(browser, browser.shows("1 worker, 1 busy, and 1 host silent"));
    const Json silent = browser.rows("hosts")[0];
    CHECK(Json{silent[0], silent[1], silent[3], silent[4]} == Json{"far", "silent", "–", "–"});
    browser.press("Overview");
    AWAIT_ON(browser, browser.shows("A host is silent\n\nfar has not been heard from"));
    CHECK_HAS(site.must({"top"}), "! A host is silent");
    CHECK_HAS(site.fetch("/metrics").body, R"(drover_fleet_silent_hosts{app="shop"} 1)");
    const auto far_app = [&] {
        return Json::parse(site.must({"status", "--json", "-c", "far.yaml"}))["apps"][0];
    };
    AWAIT(far_app()["totals"]["waiting"].is_null() && !far_app()["fleet"]["problem"].is_null());
    CHECK(far_app()["fleet"]["silent_hosts"].empty());
    site.dispatch({{"id", "meanwhile"}, {"count", 5}});

    FarHost::mend();
    AWAIT_ON(browser, !browser.shows("A host is silent"));
    site.open("gate");
    AWAIT(site.ended("meanwhile") == 5 && site.ended("long-0") > 0 && site.ended("long-1") > 0 &&
          site.ended("long-2") > 0);
    CHECK(site.failed_jobs().empty());

    // Redis forgets a dead host after a minute, which is brought forward here.
    far_master.signal(SIGKILL);
    AWAIT_ON(browser, browser.shows("A host is silent"));
    const auto hosts_key = std::string(trim(site.redis.command({"keys", "*drover:1:*hosts"})));
    const auto far_id = std::string(trim(site.redis.command({"zrange", hosts_key, "0", "0"})));
    REQUIRE(site.redis.number({"zrem", hosts_key, far_id}) == 1);
    CHECK(Json::parse(site.must({"status", "--fleet", "--json"}))["hosts"][0]["state"] == "silent");
    browser.check_no_faults();
}

// The master's own TLS to Redis. drivers_test.cpp has what it shares with the other brokers.

#include <csignal>
#include <filesystem>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "support/servers.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(Site, "TLS: the master takes the options that the app connects with") {
    TlsRedis server(*this, {"--tls-ca-cert-file", shared("redis.pem")});
    std::string depth = "tracking";
    launch.env["SSL_CERT_DIR"] = "";
    SUBCASE("the last client, with a certificate of its own") {
        dotenv["REDIS_CLIENT"] = redis_clients().back();
        server.redis.command({"CONFIG", "SET", "tls-auth-clients", "yes"});
        server.use_options({{"cafile", "../../shared/redis.pem"},
                            {"local_cert", server.certificate},
                            {"local_pk", server.certificate + ".key"}});
    }
    SUBCASE("the host's authorities") {
        launch.env["SSL_CERT_FILE"] = server.certificate;
        server.use_options({{"verify_peer", true}});
    }
    SUBCASE("self-signed, under another name") {
        server.use_options({{"allow_self_signed", true}, {"peer_name", "127.0.0.1"}});
        settings["database.redis.queues"]["host"] = "localhost";
    }
    SUBCASE("unverified") {
        server.use_options({{"verify_peer", false}, {"verify_peer_name", false}, {"peer_name", "other"}});
    }
    if (dotenv["REDIS_CLIENT"] == "phpredis") {
        SUBCASE("without a scheme") {
            settings["database.redis.queues"].erase("scheme");
        }
    }
    SUBCASE("an option that only PHP applies") {
        server.leave_to_probe();
        depth = "polling";
    }
    start("main: {workers: 1}");
    AWAIT(pool()["depth"] == depth);
    CHECK(processes("drover: probe").size() == (depth == "polling" ? 1 : 0));
    CHECK_FALSE(logged("cannot"));
}

TEST_CASE_FIXTURE(Site, "TLS: no password goes to a server whose certificate the app would refuse") {
    TlsRedis server(*this);
    const auto other = shared("other.pem");
    const auto trusted = shared("trusted.pem");
    std::filesystem::copy_file(server.certificate, trusted);
    server.use_options({{"cafile", trusted}});
    settings["database.redis.queues"].update({{"username", "shop"}, {"password", "hunter2"}});
    server.redis.command({"ACL", "SETUSER", "shop", "on", ">hunter2", "~*", "&*", "+@all"});
    start("main: {min_workers: 0, idle_timeout: 100ms}");
    AWAIT(pool()["depth"] == "tracking" && processes("queue:work").empty());
    must({"pause"});
    const auto switch_certificate = [&](const std::string& name) {
        make_certificate(other, name);
        server.redis.command({"CONFIG", "SET", "tls-cert-file", other, "tls-key-file", other + ".key"});
    };
    const auto trust_it = [&] {
        std::filesystem::copy_file(other, trusted, std::filesystem::copy_options::overwrite_existing);
    };
    const long logins = server.redis.info("cmdstat_auth:calls=");
    switch_certificate("elsewhere");
    std::string cause = "its certificate is not trusted";
    SUBCASE("from an unknown authority") {}
    SUBCASE("for another name") {
        trust_it();
        cause = "its certificate is not for the name 127.0.0.1";
    }
    server.redis.command({"CLIENT", "KILL", "USER", "shop"});
    AWAIT(logged(cause) && processes("drover: probe").size() == 1);
    CHECK(server.redis.info("cmdstat_auth:calls=") == logins);
    switch_certificate("127.0.0.1");
    trust_it();
    AWAIT(pool()["depth"] == "tracking" && processes("drover: probe").empty());
    CHECK_FALSE(logged("hunter2"));
}

TEST_CASE_FIXTURE(Site, "TLS: a server that only PHP can reach is left to the probe") {
    const TlsRedis server(*this);
    const auto other = shared("other.pem");
    const auto use_certificate = [&](const std::string& name) {
        make_certificate(other, name);
        server.redis.command({"CONFIG", "SET", "tls-cert-file", other, "tls-key-file", other + ".key"});
    };
    std::string cause;
    SUBCASE("a file is too large for the master") {
        put(other, os::read_if_there(server.certificate) + std::string(1 << 20, '\n'));
        server.use_options({{"cafile", other}});
        cause = "larger than 1M";
    }
    SUBCASE("a new certificate has a wildcard that OpenSSL refuses") {
        use_certificate("redis.internal");
        server.use_options({{"cafile", other}, {"peer_name", "redis.internal"}});
        cause = "not for the name";
    }
    dispatch({{"id", "job"}, {"do", "hold"}, {"with", "job"}});
    start("main: {workers: 1, tries: 2}");
    AWAIT(started("job") == 1);
    if (cause == "not for the name") {
        AWAIT(pool()["depth"] == "tracking");
        use_certificate("*.internal");
        server.redis.command({"CLIENT", "KILL", "TYPE", "normal"});
    }
    // This hand-back may begin on the master's own connection, and must then pass to the probe.
    kill(starts("job")[0]["pid"].get<int>(), SIGKILL);
    AWAIT(logged(cause) && pool()["depth"] == "polling");
    AWAIT(started("job") == 2 && logged("handed back"));
    AWAIT(problems().find("Redis") == std::string::npos);
}

TEST_CASE_FIXTURE(Site,
                  "TLS: a hand-back that the probe cannot make returns to the master's own connection") {
    const TlsRedis server(*this);
    const auto other = shared("other.pem");
    const auto use_certificate = [&](const std::string& name) {
        make_certificate(other, name);
        server.redis.command({"CONFIG", "SET", "tls-cert-file", other, "tls-key-file", other + ".key"});
    };
    use_certificate("redis.internal");
    server.use_options({{"cafile", other}, {"peer_name", "redis.internal"}});
    const auto old = switch_to("old");
    dispatch({{"id", "job"}, {"do", "hold"}, {"with", "job"}});
    start("main: {workers: 2, tries: 2}");
    AWAIT(started("job") == 1);
    switch_to("new");
    must({"restart"});
    std::filesystem::remove_all(old);
    use_certificate("*.internal");
    server.redis.command({"CLIENT", "KILL", "TYPE", "normal"});
    kill(starts("job")[0]["pid"].get<int>(), SIGKILL);
    AWAIT(logged("died during") && logged("answers again"));
    use_certificate("redis.internal");
    AWAIT(started("job") == 2 && logged("handed back"));
}

TEST_CASE_FIXTURE(Site, "TLS: a stop hands back an old release's job through the probe") {
    const TlsRedis server(*this);
    const auto other = shared("other.pem");
    const auto use_certificate = [&](const std::string& name) {
        make_certificate(other, name);
        server.redis.command({"CONFIG", "SET", "tls-cert-file", other, "tls-key-file", other + ".key"});
    };
    use_certificate("redis.internal");
    server.use_options({{"cafile", other}, {"peer_name", "redis.internal"}});
    // No renewal may start the old release's probe.
    dotenv["RETRY_AFTER"] = "3600";
    switch_to("old");
    dispatch({{"id", "job"}, {"do", "hold"}, {"with", "job"}});
    start("main: {workers: 2, tries: 2}");
    AWAIT(started("job") == 1);
    switch_to("new");
    must({"restart"});
    use_certificate("*.internal");
    server.redis.command({"CLIENT", "KILL", "TYPE", "normal"});
    AWAIT(count_in(log(), "answers again") == 2);
    must({"stop", "--now"});
    CHECK(logged("handed back"));
}

TEST_CASE_FIXTURE(Site, "TLS: an idle server gets fewer commands than from one stock worker") {
    const TlsRedis server(*this);
    SUBCASE("with tracking") {}
    SUBCASE("without, and with a token whose job is gone") {
        server.redis.command({"ACL", "SETUSER", "default", "-client"});
        server.redis.command({"RPUSH", "shop_queues:default:notify", "1"});
    }
    start("main: {min_workers: 0, idle_timeout: 100ms}");
    AWAIT(processes("queue:work").empty() &&
          (pool()["depth"] == "tracking" || server.redis.info("blocked_clients:") == 1));
    const long before = server.redis.info("total_commands_processed:");
    const double began = os::now();
    AWAIT(os::now() > began + 6);
    // The stock worker runs three scripts of two commands every three seconds.
    CHECK(static_cast<double>(server.redis.info("total_commands_processed:") - before) <=
          2 * (os::now() - began));
    must({"pause"});
    dispatch({{"id", "job"}});
    AWAIT(queue()["waiting"] == 1);
    CHECK(server.redis.number({"LLEN", "shop_queues:default:notify"}) == 1);
    must({"resume"});
    finished("job");
}

TEST_CASE_FIXTURE(Site, "TLS: a fleet and an upgrade keep the connection") {
    const TlsRedis server(*this);
    app_keys = "fleet: true";
    start("main: {workers: 1, fleet_max_workers: 1}");
    run_job();
    CHECK_HAS(server.redis.command({"KEYS", "*"}), "drover:1:");
    must({"upgrade"});
    AWAIT(pool()["depth"] == "tracking");
    run_job();
    CHECK(processes("drover: probe").empty());
}

#include "support/servers.hpp"

#include <csignal>
#include <filesystem>

#include "os/files.hpp"
#include "os/users.hpp"

namespace e2e {
namespace {

void use_database(Site& site, Json connection) {
    connection["host"] = "127.0.0.1";
    site.settings["database.connections.server"] = connection;
    site.settings["queue.connections.database.connection"] = "server";
    site.dotenv["QUEUE_CONNECTION"] = "database";
}

/// The cache stays on the site's own Redis.
void use_redis(Site& site, const std::string& key, const Json& connection) {
    site.settings["database.redis." + key] = connection;
    site.settings["queue.connections.redis.connection"] = "queues";
}

Words options_for_tls(const std::string& certificate, int port, const Words& more) {
    make_certificate(certificate);
    Words options{"--tls-port",     std::to_string(port), "--tls-cert-file",    certificate,
                  "--tls-key-file", certificate + ".key", "--tls-auth-clients", "no"};
    options.insert(options.end(), more.begin(), more.end());
    return options;
}

int lease_of(Site& site) {
    return std::stoi(site.dotenv.try_emplace("RETRY_AFTER", "90").first->second);
}

} // namespace

void must_run(const os::Command& command) {
    Child child(command);
    REQUIRE_MESSAGE(child.wait() == 0, child.text());
}

void make_certificate(const std::string& path, const std::string& name) {
    must_run({{"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
               "-nodes", "-subj", "/CN=" + name, "-keyout", path + ".key", "-out", path}});
}

void Server::start(const os::Command& command, const std::string& until) {
    child_ = std::make_unique<Child>(command_ = command);
    until_ = until;
    eventually([&] { return contains(child_->text(), until_) || child_->has_exited(); }, 90);
    REQUIRE_MESSAGE(contains(child_->text(), until_), child_->text());
}

void Server::stop(int signal) {
    child_->signal(signal);
    child_->wait();
}

bool is_installed(const std::string& program) {
    return os::find_program(program, {}, "/").has_value();
}

MariaDb::MariaDb(Site& site) {
    const auto data = site.root + "/mariadb";
    std::filesystem::create_directories(data + "/shop");
    start({{"/usr/sbin/mariadbd", "--no-defaults", "--datadir=" + data, "--socket=" + data + "/socket",
            "--bind-address=127.0.0.1", "--port=" + port(), "--skip-grant-tables",
            "--user=" + os::account_of(geteuid(), getegid()).name, "--innodb-flush-log-at-trx-commit=2",
            "--innodb-log-file-size=8M"}},
          "ready for connections");
    use_database(site, {{"driver", "mysql"},
                        {"port", port()},
                        {"database", "shop"},
                        {"username", "root"},
                        {"charset", "utf8mb4"}});
}

std::string Postgres::programs() {
    const auto found = os::match_files("/usr/lib/postgresql", "*/bin/initdb");
    return found.empty() ? "" : std::filesystem::path(found.back()).parent_path();
}

Postgres::Postgres(Site& site)
    : user_(geteuid() == 0 ? os::account_of(65534, 65534) : os::account_of(geteuid(), getegid())) {
    const auto data = site.shared("postgres");
    must_run({.argv = {programs() + "/initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U",
                       "shop", data},
              .user = &user_});
    start({.argv = {programs() + "/postgres", "-D", data, "-h", "127.0.0.1", "-p", port(), "-k", data, "-F",
                    "--autovacuum=off", "--dynamic-shared-memory-type=mmap"},
           .user = &user_},
          "ready to accept connections");
    use_database(site,
                 {{"driver", "pgsql"}, {"port", port()}, {"database", "postgres"}, {"username", "shop"}});
}

Beanstalkd::Beanstalkd(Site& site) {
    start({{"stdbuf", "-oL", "beanstalkd", "-V", "-l", "127.0.0.1", "-p", port()}}, "bind");
    site.dotenv.insert(
        {{"QUEUE_CONNECTION", "beanstalkd"}, {"AUTOLOAD", variable("DROVER_TEST_PHEANSTALK")}});
    site.settings["queue.connections.beanstalkd"] = {{"driver", "beanstalkd"},        {"host", "127.0.0.1"},
                                                     {"port", std::stoi(port())},     {"queue", "default"},
                                                     {"retry_after", lease_of(site)}, {"block_for", 60}};
}

Sqs::Sqs(Site& site, const Words& queues) {
    const auto endpoint = "http://127.0.0.1:" + port();
    const os::Environment offline{{"AWS_EC2_METADATA_DISABLED", "true"},
                                  {"AWS_ACCESS_KEY_ID", "dummy"},
                                  {"AWS_SECRET_ACCESS_KEY", "dummy"}};
    start({{variable("DROVER_TEST_MOTO"), "-H", "127.0.0.1", "-p", port()}, offline}, "Running on");
    site.dotenv.insert(offline.begin(), offline.end());
    site.dotenv.insert({{"QUEUE_CONNECTION", "sqs"}, {"AUTOLOAD", variable("DROVER_TEST_AWS")}});
    site.settings["queue.connections.sqs"] = {{"driver", "sqs"},       {"endpoint", endpoint},
                                              {"key", "dummy"},        {"secret", "dummy"},
                                              {"region", "us-east-1"}, {"prefix", endpoint + "/123456789012"},
                                              {"suffix", "-live"},     {"queue", "default"}};
    for (const auto& queue : queues)
        site.php(fmt::format("app('queue')->getSqs()->createQueue(['QueueName' => '{}-live', 'Attributes' => "
                             "['VisibilityTimeout' => '{}']]);",
                             queue, lease_of(site)));
}

TlsRedis::TlsRedis(Site& of, const Words& options)
    : site(of), certificate(site.shared("redis.pem")),
      redis(site.shared(""), options_for_tls(certificate, port.number, options)) {
    use_redis(site, "queues", {{"scheme", "tls"}, {"host", "127.0.0.1"}, {"port", port.number}});
    use_options({{"cafile", certificate}});
}

void TlsRedis::use_options(const Json& options) const {
    Json& connection = site.settings["database.redis.queues"];
    connection["ssl"] = options;
    connection["context"]["stream"] = options;
}

void TlsRedis::leave_to_probe() const {
    use_options({{"cafile", certificate}, {"verify_depth", 5}});
}

Sentinel::Sentinel(Site& site)
    : replica(site.shared(""), {"--replicaof", "127.0.0.1", std::to_string(site.redis.port())}) {
    site.redis.command({"CONFIG", "SET", "repl-diskless-sync-delay", "0"});
    AWAIT(contains(replica.command({"ROLE"}), "connected"));
    put(site.root + "/sentinel.conf",
        fmt::format("bind 127.0.0.1\nport {}\nsentinel monitor shop 127.0.0.1 {} 1\n", port(),
                    site.redis.port()));
    start({.argv = {"redis-server", "sentinel.conf", "--sentinel"}, .directory = site.root}, "+slave");
    site.dotenv.insert_or_assign("REDIS_CLIENT", "predis");
    site.dotenv["CACHE_STORE"] = "file";
    use_redis(site, "queues",
              {{"0", "tcp://127.0.0.1:" + port()},
               {"options", {{"replication", "sentinel"}, {"service", "shop"}}}});
}

void Sentinel::fail_over() const {
    const Words client{"redis-cli", "-h", "127.0.0.1", "-p", port(), "SENTINEL"};
    const auto ask = [&](const std::string& command) {
        auto words = client;
        words.insert(words.end(), {command, "shop"});
        return run(words).text;
    };
    AWAIT(contains(ask("FAILOVER"), "OK"));
    AWAIT(contains(ask("GET-MASTER-ADDR-BY-NAME"), std::to_string(replica.port())));
}

Cluster::Cluster(Site& site) {
    Json addresses = Json::array();
    for (const auto& [first, last] : {std::pair{"0", "5460"}, {"5461", "10922"}, {"10923", "16383"}}) {
        const auto bus = std::to_string(buses.emplace_back().number);
        const Redis& node = nodes.emplace_back(site.root, Words{"--cluster-enabled", "yes", "--cluster-port",
                                                                bus, "--cluster-config-file", bus + ".conf"});
        node.command({"CLUSTER", "ADDSLOTSRANGE", first, last});
        node.command({"CLUSTER", "MEET", "127.0.0.1", std::to_string(nodes.front().port()),
                      std::to_string(buses.front().number)});
        addresses.push_back({{"host", "127.0.0.1"}, {"port", node.port()}});
    }
    for (const Redis& node : nodes)
        AWAIT(contains(node.command({"CLUSTER", "INFO"}), "cluster_state:ok"));
    site.settings["database.redis.options.cluster"] = "redis";
    site.dotenv["CACHE_STORE"] = "file";
    use_redis(site, "clusters.queues", addresses);
}

long Cluster::slot_errors() const {
    long errors = 0;
    for (const Redis& node : nodes)
        errors += node.info("errorstat_CROSSSLOT:count=");
    return errors;
}

} // namespace e2e

#pragma once

// Brokers other than one plain Redis. Each starts on loopback, and points a site's app at itself.

#include <list>

#include "support/site.hpp"

namespace e2e {

/// Ends with the test.
class Server {
public:
    void start(const os::Command& command, const std::string& until);
    void stop(int signal);
    /// With the same command.
    void restart() { start(command_, until_); }
    [[nodiscard]] std::string port() const { return std::to_string(port_.number); }

private:
    Port port_;
    os::Command command_;
    std::string until_;
    std::unique_ptr<Child> child_;
};

bool is_installed(const std::string& program);
void must_run(const os::Command& command);
/// A self-signed one. Its key is in PATH.key.
void make_certificate(const std::string& path, const std::string& name = "127.0.0.1");

struct MariaDb : Server {
    explicit MariaDb(Site& site);
};

struct Postgres : Server {
    explicit Postgres(Site& site);
    /// Empty if it is not installed.
    static std::string programs();

private:
    Account user_;
};

struct Beanstalkd : Server {
    explicit Beanstalkd(Site& site);
};

/// Moto's SQS. The app has an explicit endpoint and dummy credentials, and looks nothing up.
struct Sqs : Server {
    Sqs(Site& site, const Words& queues);
};

/// It has a plain port too, for the test's own commands.
struct TlsRedis {
    /// Its certificate is the shared file `redis.pem`, which the app trusts.
    explicit TlsRedis(Site& site, const Words& options = {});
    /// Sets the app's SSL context options.
    void use_options(const Json& options) const;
    /// Adds an option that only PHP applies.
    void leave_to_probe() const;

    Site& site;
    const std::string certificate;
    Port port;
    Redis redis;
};

/// Watches the site's own Redis, which gets a replica.
struct Sentinel : Server {
    explicit Sentinel(Site& site);
    void fail_over() const;
    Redis replica;
};

struct Cluster {
    explicit Cluster(Site& site);
    /// How often its nodes have refused a script for the slots of its keys.
    [[nodiscard]] long slot_errors() const;
    std::list<Port> buses;
    std::list<Redis> nodes;
};

} // namespace e2e

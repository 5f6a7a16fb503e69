#include "config/keys/fleet_reader.hpp"

#include "config/keys/common_keys.hpp"

namespace drover::config {
namespace {

void read_redis(const Field& field, RedisAddress& into) {
    if (!field.expect_map("{host: redis.internal, port: 6379, password: ...}"))
        return;
    const Section section(field, {"host", "port", "username", "password", "database"});
    const auto* host = section.find("host");
    if (!host)
        field.error("has no `host`; add a name, an address or the path of a socket");
    else if (host->text(into.host) && into.host.find("://") != std::string::npos)
        host->error("expected a name or an address without a scheme; TLS is not supported here");
    into.port = 6379;
    if (const auto* f = section.find("port"))
        f->integer(into.port, 1, 65535);
    if (const auto* f = section.find("username"))
        f->text(into.username);
    if (const auto* f = section.find("password"))
        f->text(into.password);
    if (const auto* f = section.find("database"))
        f->integer(into.database, 0, 1'000'000);
}

} // namespace

void read_fleet(const Field& field, Fleet& into) {
    if (field.node().kind != Node::Kind::map) {
        field.boolean(into.enabled);
        return;
    }
    into.enabled = true;
    const Section section(field, {"redis", "host_name"},
                          {{"host", "did you mean `host_name`, or `redis: {host: ...}`?"}});
    if (const auto* f = section.find("redis"))
        read_redis(*f, into.redis);
    if (const auto* f = section.find("host_name"); f && f->text(into.host))
        check_name(into.host, *f);
}

} // namespace drover::config

#include "base/handover.hpp"

#include "base/archive.hpp"

namespace drover {

void serialize(Archive& archive, Account& account) {
    archive.field("name", account.name);
    archive.field("uid", account.uid);
    archive.field("gid", account.gid);
    archive.field("groups", account.groups);
    archive.field("home", account.home);
    archive.field("shell", account.shell);
}

static void serialize(Archive& archive, Level& level) {
    archive.by_position(level, {Level::output, Level::info, Level::warning, Level::error});
}

static void serialize(Archive& archive, Topic& topic) {
    archive.by_position(topic, {Topic::none, Topic::deploy, Topic::kill, Topic::scale, Topic::command,
                                Topic::alert, Topic::hold});
}

void serialize(Archive& archive, Event& event) {
    archive.field("level", event.level);
    archive.field("app", event.origin.app);
    archive.field("pool", event.origin.pool);
    archive.field("pid", event.origin.pid);
    archive.field("text", event.text);
    archive.field("topic", event.topic);
    archive.field("at", event.at);
}

void serialize(Archive& archive, JobOutcome& outcome) {
    archive.by_position(outcome,
                        {JobOutcome::done, JobOutcome::released, JobOutcome::failed, JobOutcome::died});
}

void serialize(Archive& archive, OutcomeCounts& outcomes) {
    using enum JobOutcome;
    std::array counts{outcomes[done], outcomes[released], outcomes[failed], outcomes[died]};
    archive.whole(counts);
    if (archive.is_reading())
        std::tie(outcomes[done], outcomes[released], outcomes[failed], outcomes[died]) =
            std::tuple_cat(counts);
}

void serialize(Archive& archive, PoolId& id) {
    auto names = std::pair(id.app, id.pool);
    archive.whole(names);
    if (archive.is_reading())
        id = {names.first, names.second};
}

static void serialize(Archive& archive, TlsSettings& tls) {
    archive.field("peer_name", tls.peer_name);
    archive.field("verifies_peer", tls.verifies_peer);
    archive.field("verifies_name", tls.verifies_name);
    archive.field("allows_self_signed", tls.allows_self_signed);
    archive.field("sends_name", tls.sends_name);
    archive.field("trusts_system", tls.trusts_system);
    archive.field("ca_file", tls.ca_file);
    archive.field("certificate_file", tls.certificate_file);
    archive.field("key_file", tls.key_file);
}

void serialize(Archive& archive, RedisAddress& address) {
    archive.field("tls", address.tls);
    // A version that knows no TLS must find no host, or it would send the password in clear.
    archive.field(address.tls ? "tls_host" : "host", address.host);
    archive.field("port", address.port);
    archive.field("username", address.username);
    archive.field("password", address.password);
    archive.field("database", address.database);
}

} // namespace drover

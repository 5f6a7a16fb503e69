#include "queues/handover.hpp"

#include "base/archive.hpp"

namespace drover::bridge {

void serialize(Archive& archive, QueueConnection& connection) {
    archive.field("connection", connection.name);
    archive.field("driver", connection.driver);
    archive.field("default_queue", connection.default_queue);
    archive.field("redis", connection.redis);
    // A version that knows no TLS uses a probe, whose keys have no prefix.
    archive.field(connection.redis.tls ? "tls_key_prefix" : "key_prefix", connection.key_prefix);
    archive.field("place", connection.place);
    archive.field("poll", connection.poll);
    archive.field("pausable", connection.pausable);
}

} // namespace drover::bridge

namespace drover::queues {

static void serialize(Archive& archive, Brokers::KnownConnection& known) {
    archive.field("broker", known.connection);
    archive.field("configured", known.configured);
    archive.field("generation", known.generation);
}

void serialize(Archive& archive, Brokers::Saved& saved) {
    archive.field("brokers", saved.known);
}

} // namespace drover::queues

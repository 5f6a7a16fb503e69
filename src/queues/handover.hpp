#pragma once

// How the pools' connections are stored in an upgrade's handover.

#include "base/handover.hpp"
#include "queues/brokers.hpp"

namespace drover::bridge {
void serialize(Archive& archive, QueueConnection& connection);
}

namespace drover::queues {
void serialize(Archive& archive, Brokers::Saved& saved);
}

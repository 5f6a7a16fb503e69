#pragma once

// How the policy's state is stored in an upgrade's handover.

#include "config/handover.hpp"
#include "policy/alerts.hpp"

namespace drover::policy {

void serialize(Archive& archive, Alert& alert);
void serialize(Archive& archive, AlertKind& kind);
void serialize(Archive& archive, Host& host);
void serialize(Archive& archive, Lease& lease);
void serialize(Archive& archive, Program& program);
void serialize(Archive& archive, Reason& reason);

// In holds/handover.cpp. A target and a pause have the same keys in the state directory.
void serialize(Archive& archive, HeldGroup& group);
void serialize(Archive& archive, HoldSupport& support);
void serialize(Archive& archive, HoldTarget& target);
void serialize(Archive& archive, Holds& holds);
void serialize(Archive& archive, Limit& limit);
void serialize(Archive& archive, Pause& pause);
void serialize(Archive& archive, Permit& permit);
void serialize(Archive& archive, Releases& releases);

} // namespace drover::policy

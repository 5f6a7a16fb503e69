#pragma once

// How the policy's state is stored in an upgrade's handover.

#include "config/handover.hpp"
#include "policy/alerts.hpp"

namespace drover::policy {

void serialize(Archive& archive, Alert& alert);
void serialize(Archive& archive, AlertKind& kind);
void serialize(Archive& archive, Host& host);
void serialize(Archive& archive, Program& program);
void serialize(Archive& archive, Reason& reason);

} // namespace drover::policy

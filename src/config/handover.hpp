#pragma once

// How the settings are stored in an upgrade's handover.

#include "base/handover.hpp"
#include "config/model.hpp"

namespace drover::config {

void serialize(Archive& archive, Alerts& alerts);
void serialize(Archive& archive, App& app);
void serialize(Archive& archive, History& history);
void serialize(Archive& archive, Http& http);
void serialize(Archive& archive, Invocation& invocation);
void serialize(Archive& archive, Launch& launch);
void serialize(Archive& archive, LogFile& file);
void serialize(Archive& archive, LogFormat& format);
void serialize(Archive& archive, Pool& pool);
void serialize(Archive& archive, Program& program);
void serialize(Archive& archive, Queue& queue);
void serialize(Archive& archive, Rate& rate);

} // namespace drover::config

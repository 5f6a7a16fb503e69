#pragma once

// How the shared values are stored in an upgrade's handover.

#include "base/account.hpp"
#include "base/event.hpp"
#include "base/ids.hpp"
#include "base/job_outcome.hpp"
#include "base/redis_address.hpp"

namespace drover {

class Archive;

void serialize(Archive& archive, Account& account);
void serialize(Archive& archive, Event& event);
void serialize(Archive& archive, JobOutcome& outcome);
void serialize(Archive& archive, OutcomeCounts& outcomes);
void serialize(Archive& archive, PoolId& id);
void serialize(Archive& archive, RedisAddress& address);

} // namespace drover

#pragma once

// When a change to a pool has become real, so that the command that asked for it can return.

#include "policy/state.hpp"

namespace drover::policy {

/// A command gives up after this many failed boots in a row. The master does not.
constexpr int boots_to_wait_for = 3;

/// Nothing until these pools have their minimum of workers, and none with outdated options can start a job.
std::optional<Result> change_result(const Host& host, const std::vector<PoolId>& pools);

/// Whether no worker of these pools can start a job. A pool that has been resumed does not count.
bool has_pause_taken_effect(const Host& host, const std::vector<PoolId>& pools);

using PoolSettings = std::map<PoolId, config::Pool>;
PoolSettings pool_settings(const Host& host);

/// The pools that a reload has changed since `before`, and those with an earlier change that no worker could
/// boot with.
std::vector<PoolId> pools_to_wait_for(const Host& host, const PoolSettings& before);

} // namespace drover::policy

#pragma once

// `artisan queue:restart` writes the time to the app's cache. Workers report that stamp, and a new one is a
// deploy.

#include "policy/deploy/rollout.hpp"

namespace drover::policy {

/// `master_started` is in Unix seconds. Returns whether the stamp has started a deploy.
bool stamp_seen(WorkerRef ref, const std::string& stamp, Seconds master_started, const Resolver& resolve);

/// The same for a worker that has just booted. If a `queue:restart` came during its boot, it may have loaded
/// old code, and is kept from jobs.
void stamp_seen_at_boot(WorkerRef ref, const std::string& stamp, Seconds master_started,
                        const Resolver& resolve);

/// Whether a stamp is a request that has not been acted on. The first one that is reported is not.
bool is_new_stamp(App& app, const std::string& stamp);

} // namespace drover::policy

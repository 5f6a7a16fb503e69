#pragma once

#include <functional>

#include "policy/state.hpp"

namespace drover::policy {

struct Changes {
    std::vector<std::string> lines;     ///< What was done, for the operator.
    std::map<std::string, int> deploys; ///< The generation that each app needs before the change is real.
};

/// Gives a directory with its symlinks resolved.
using Resolver = std::function<std::string(const std::string&)>;

/// Brings the host in line with a configuration, and touches only what differs.
Changes configure(Host& host, const config::Config& config, const Resolver& resolve);

/// Overrides a pool's size until the next `configure`.
void scale(Pool& pool, int min_workers, int max_workers);

/// Names the queue that a pool without `queues` serves.
void set_default_queue(const App& app, Pool& pool, const std::string& name);

/// Enters a worker that an earlier master left running. Its pool need not be configured any more.
Post adopt_survivor(Host& host, const std::string& app, const std::string& pool, Seconds now);

/// Counts a survivor against the lane that serves its job's queue.
void place_survivor(Post post, Seconds now);

} // namespace drover::policy

#pragma once

#include "policy/deploy/progress.hpp"
#include "policy/deploy/rollout.hpp"

namespace drover::policy {

struct Changes {
    std::vector<std::string> lines; ///< What was done, for the operator.
    Deploys deploys;                ///< Those that have to go through before the change is real.
};

/// Notes the file's secrets, and marks in `config` which variables each user's processes must not inherit.
/// Call it before configure().
void withhold_secrets(Ref<Host> host, config::Config& config);

/// After an upgrade from a version that withheld no variable and checked no release: applies the file's rules
/// for both to each process that starts from now on.
void adopt_rules_of_file(Ref<Host> state, config::Config file);

/// How to start a process that has to see the app as this worker does.
config::Launch launch_like(const Host& host, WorkerRef ref, const std::string& release, const Account& user);

/// Brings the host in line with a configuration, and touches only what differs.
Changes configure(Ref<Host> state, const config::Config& config, const Resolver& resolve);

/// Overrides a pool's size until the next `configure`.
void scale(Ref<Pool> ref, int min_workers, int max_workers);

/// A worker has told what the pool's connection is called, where it keeps its queues, and which queue a pool
/// without `queues` serves.
void connection_resolved(PoolRef ref, const std::string& connection, const std::string& place,
                         const std::string& default_queue);

} // namespace drover::policy

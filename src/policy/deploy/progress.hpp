#pragma once

// When a deploy has become real, so that the command that asked for it can return.

#include <functional>

#include "policy/state.hpp"

namespace drover::policy {

/// For each app, the generation that it needs.
using Deploys = std::map<std::string, int>;

/// Nothing until each deploy has failed, or its app runs that generation and no older worker can start a job.
/// With `drained`, the older workers also have to be gone.
std::optional<Result> deploy_result(const Host& host, const Deploys& deploys, bool drained);

using ResultOfDeploy = std::function<std::optional<Result>(const std::string& app, int generation)>;

/// A line for each app, once all have a result.
std::optional<Result> join_results(const Deploys& deploys, const ResultOfDeploy& result_of);

} // namespace drover::policy

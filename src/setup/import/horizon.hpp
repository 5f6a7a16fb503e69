#pragma once

#include "base/json.hpp"
#include "setup/draft.hpp"

namespace drover::setup {

/// Adds a pool for each supervisor that php/HorizonPlan.php lists, with its `waits`. Throws InputError.
void add_supervisors(const Json& supervisors, const Json& waits, Item& pools, Draft& draft);

/// A pool for each of Horizon's supervisors in `environment`, or in the one that Horizon would choose. Throws
/// InputError, or std::runtime_error if the app does not boot.
Draft import_horizon(const std::string& directory, const std::string& php, const std::string& environment);

} // namespace drover::setup

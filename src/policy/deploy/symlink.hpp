#pragma once

#include "policy/state.hpp"

namespace drover::master {

/// Deploys an app whose directory resolves elsewhere, if it asks for that or has nothing left to lose.
void follow_symlink(policy::App& app, Seconds now);

} // namespace drover::master

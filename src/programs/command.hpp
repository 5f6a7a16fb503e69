#pragma once

#include "config/model.hpp"
#include "os/processes/spawn.hpp"

namespace drover::programs {

/// How one of a program's processes is started. `app` is its app's current release, or null at the top level.
/// The result refers to `program`.
os::Command command_of(const config::Program& program, int instance, const config::Launch* app,
                       const std::string& token);

} // namespace drover::programs

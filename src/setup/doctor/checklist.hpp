#pragma once

// The checks of `drover doctor`. They read nothing but their arguments.

#include "base/json.hpp"
#include "setup/doctor/doctor.hpp"
#include "setup/doctor/host.hpp"
#include "setup/import/program_calls.hpp"

namespace drover::setup {

/// `facts` is the app's answer about its health. `pools` are those of every app in its directory.
std::vector<Finding> check_app(const config::App& app, const Json& facts,
                               const std::vector<config::Pool>& pools,
                               const std::vector<ForeignCommand>& foreign,
                               const std::vector<ProgramCall>& programs);

std::vector<Finding> check_memory(const config::Config& config, Bytes total);

} // namespace drover::setup

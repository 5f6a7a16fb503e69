#pragma once

#include "setup/doctor/checklist.hpp"

namespace drover::setup {

/// What is wrong with the Redis server behind the queue connection `name`, if it has one.
std::vector<Finding> check_redis(const std::string& name, const Json& connection);

} // namespace drover::setup

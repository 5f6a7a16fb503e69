#pragma once

#include "setup/doctor/checklist.hpp"

namespace drover::setup {

/// What is wrong with a SQLite file that holds queues or failed jobs, and that up to `workers` poll for jobs.
std::vector<Finding> check_sqlite(const Json& file, int workers);

} // namespace drover::setup

#pragma once

// What status says is wrong with a pool.

#include "policy/state.hpp"

namespace drover::master {

/// Whether the worker's pop has taken longer than any healthy one does.
bool is_slow_to_pop(const policy::Pool& pool, const policy::Worker& worker, Seconds now);

/// A sentence for each. The broker's error and a worker's may be empty.
std::vector<std::string> problems_of(const policy::Pool& pool, const std::string& broker_error,
                                     const std::string& pop_error, Seconds now);

} // namespace drover::master

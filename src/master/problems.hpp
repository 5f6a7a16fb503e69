#pragma once

// What status says is wrong with a pool.

#include "telemetry/snapshot.hpp"

namespace drover::master {

constexpr const char* no_class_holds = "this connection cannot hold a single job class, so the breaker and "
                                       "any pause, rate or max_running of a class have no effect";

/// Whether the worker's pop has taken longer than any healthy one does.
bool is_slow_to_pop(const policy::Pool& pool, const policy::Worker& worker, Seconds now);

/// A sentence for each. The broker's error and a worker's may be empty.
std::vector<telemetry::Problem> problems_of(const policy::Pool& pool, const std::string& broker_error,
                                            const std::string& pop_error, Seconds now);

} // namespace drover::master

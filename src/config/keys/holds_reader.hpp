#pragma once
// The keys that hold jobs back: `breaker`, `jobs` and a queue's `rate`.

#include "config/model.hpp"
#include "config/yaml/section.hpp"

namespace drover::config {

/// Changes only what the field gives.
void read_breaker(const Field& field, Breaker& into);

/// A class's own `breaker` starts from the app's settings.
std::vector<JobRule> read_job_rules(const Field& field, const Breaker& of_app);

void read_rate(const Field& field, Rate& into);

} // namespace drover::config

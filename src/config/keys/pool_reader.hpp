#pragma once

#include "config/model.hpp"
#include "config/yaml/section.hpp"

namespace drover::config {

const std::vector<std::string>& pool_keys();

/// Reads a pool, or the `defaults` that pools start from, on top of `base`.
Pool read_pool_keys(const Field& field, Pool base);

/// Checks the keys of a finished pool against each other.
void check_pool(const Field& field, const Pool& pool);

} // namespace drover::config

#pragma once

#include <functional>

#include "policy/workers/orders.hpp"

namespace drover::policy {

/// What the machine can bear.
struct Capacity {
    int cores = 1;
    std::function<Bytes()> free_memory; ///< Asked only when a pool wants to grow.
};

/// Decides everything that should happen now. Call it after reports, and as time passes.
std::vector<Order> plan(Host& host, const Capacity& capacity, Seconds now);

/// Whether nothing is under way, so that the next plan can wait longer.
bool is_quiet(const Host& host);

} // namespace drover::policy

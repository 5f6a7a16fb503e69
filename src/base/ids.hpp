#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace drover {

/// Never used again within one master's life, unlike a pid.
using WorkerId = std::int64_t;

/// Names a pool for as long as it is needed. A reload may remove the pool itself, so it is looked up each
/// time.
struct PoolId {
    std::string app;
    std::string pool;

    /// APP/POOL.
    [[nodiscard]] std::string text() const { return app + "/" + pool; }
    auto operator<=>(const PoolId&) const = default;
};

} // namespace drover

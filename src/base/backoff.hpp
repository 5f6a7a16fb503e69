#pragma once

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace drover {

/// The wait before the next try after this many failures in a row: 0.1 s at first, doubling up to 10 s.
inline Seconds backoff(int failures) {
    return std::min(10.0, 0.1 * std::exp2(std::min(failures - 1, 20)));
}

} // namespace drover

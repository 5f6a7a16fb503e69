#pragma once

#include <array>
#include <vector>

#include "base/units.hpp"

namespace drover::telemetry {

/// Spans of time in buckets that are a quarter of a doubling wide, so a percentile is off by at most 9%.
struct Histogram {
    static constexpr std::size_t buckets = 128;

    std::vector<std::uint32_t> cells; ///< Those in use: the bucket in the top byte, and its count below.
    Seconds least = 0;
    Seconds most = 0;

    void add(Seconds span);
    /// Leaves out a cell that no histogram can have.
    void add(const Histogram& other);
};

/// Any number of histograms, taken together.
class Distribution {
public:
    void add(const Histogram& histogram);
    [[nodiscard]] std::int64_t count() const { return count_; }
    [[nodiscard]] Seconds percentile(double percent) const;

private:
    std::array<std::int64_t, Histogram::buckets> counts_{};
    std::int64_t count_ = 0;
    Seconds least_ = 0;
    Seconds most_ = 0;
};

/// Since the start, on the fixed bounds that Prometheus needs.
struct CumulativeHistogram {
    static constexpr std::array<Seconds, 14> bounds{0.005, 0.025, 0.1, 0.25, 0.5, 1,   2.5,
                                                    5,     10,    30,  60,   300, 900, 3600};

    std::array<std::int64_t, bounds.size() + 1> counts{};
    Seconds sum = 0;

    void add(Seconds span);
};

} // namespace drover::telemetry

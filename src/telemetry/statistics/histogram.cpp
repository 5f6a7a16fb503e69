#include "telemetry/statistics/histogram.hpp"

#include <algorithm>
#include <cmath>

namespace drover::telemetry {
namespace {

constexpr Seconds first_bound = 0.0001;
constexpr std::uint32_t count_mask = 0xffffff;

} // namespace

void Histogram::add(Seconds span) {
    least = cells.empty() ? span : std::min(least, span);
    most = std::max(most, span);
    const double bucket = std::ceil(4 * std::log2(std::max(span, first_bound) / first_bound));
    const auto empty_cell = static_cast<std::uint32_t>(std::min<double>(bucket, buckets - 1)) << 24;
    const auto cell = std::ranges::lower_bound(cells, empty_cell);
    if (cell == cells.end() || (*cell & ~count_mask) != empty_cell)
        cells.insert(cell, empty_cell + 1);
    else if ((*cell & count_mask) < count_mask)
        ++*cell;
}

void Distribution::add(const Histogram& histogram) {
    if (histogram.cells.empty())
        return;
    least_ = count_ == 0 ? histogram.least : std::min(least_, histogram.least);
    most_ = std::max(most_, histogram.most);
    for (const auto cell : histogram.cells) {
        counts_.at(cell >> 24) += cell & count_mask;
        count_ += cell & count_mask;
    }
}

Seconds Distribution::percentile(double percent) const {
    auto rank = static_cast<std::int64_t>(std::ceil(static_cast<double>(count_) * percent / 100));
    for (std::size_t bucket = 0; bucket < counts_.size() && percent < 100; ++bucket) {
        if ((rank -= counts_[bucket]) <= 0)
            return std::clamp(first_bound * std::exp2((static_cast<double>(bucket) - 0.5) / 4), least_,
                              most_);
    }
    return most_;
}

void CumulativeHistogram::add(Seconds span) {
    ++counts.at(static_cast<std::size_t>(std::ranges::lower_bound(bounds, span) - bounds.begin()));
    sum += span;
}

} // namespace drover::telemetry

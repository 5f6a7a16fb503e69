#include "telemetry/statistics/histogram.hpp"

#include <algorithm>
#include <cmath>

namespace drover::telemetry {
namespace {

constexpr Seconds first_bound = 0.0001;
constexpr std::uint32_t count_mask = 0xffffff;

void add_to_cell(std::vector<std::uint32_t>& cells, std::uint32_t empty_cell, std::uint32_t count) {
    auto cell = std::ranges::lower_bound(cells, empty_cell);
    if (cell == cells.end() || (*cell & ~count_mask) != empty_cell)
        cell = cells.insert(cell, empty_cell);
    *cell = empty_cell + std::min(count_mask, (*cell & count_mask) + count);
}

} // namespace

void Histogram::add(Seconds span) {
    least = cells.empty() ? span : std::min(least, span);
    most = std::max(most, span);
    const double bucket = std::ceil(4 * std::log2(std::max(span, first_bound) / first_bound));
    add_to_cell(cells, static_cast<std::uint32_t>(std::min<double>(bucket, buckets - 1)) << 24, 1);
}

void Histogram::add(const Histogram& other) {
    if (other.cells.empty())
        return;
    least = cells.empty() ? other.least : std::min(least, other.least);
    most = std::max({most, other.most, least});
    for (const auto cell : other.cells) {
        if (cell >> 24 < buckets)
            add_to_cell(cells, cell & ~count_mask, cell & count_mask);
    }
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

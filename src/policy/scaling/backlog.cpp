#include "policy/scaling/backlog.hpp"

#include <algorithm>

namespace drover::policy {
namespace {

constexpr std::size_t arrival_limit = 32;
/// A worker's report is no further behind a reading than this.
constexpr Seconds report_lag = 0.5;

/// Returns when the last of them arrived.
Seconds remove_oldest(std::vector<Backlog::Arrival>& arrivals, std::int64_t jobs, Seconds otherwise) {
    while (jobs > 0 && !arrivals.empty()) {
        const auto taken = std::min(jobs, arrivals[0].jobs);
        otherwise = arrivals[0].at;
        jobs -= taken;
        if ((arrivals[0].jobs -= taken) == 0)
            arrivals.erase(arrivals.begin());
    }
    return otherwise;
}

} // namespace

void Backlog::read(std::int64_t waiting, Seconds now) {
    std::int64_t rise = waiting;
    for (const auto& arrival : arrivals)
        rise -= arrival.jobs;
    if (rise < 0) {
        missed = {remove_oldest(arrivals, -rise, now),
                  (now - missed_at < report_lag ? missed.jobs : 0) - rise};
        missed_at = now;
    } else if (rise > 0) {
        arrivals.push_back({now, rise});
    }
    if (arrivals.size() <= arrival_limit)
        return;
    // Joins the two whose merging blurs the least.
    std::size_t best = 0;
    for (std::size_t i = 1; i + 2 < arrivals.size(); ++i) {
        if (arrivals[i + 2].at - arrivals[i].at < arrivals[best + 2].at - arrivals[best].at)
            best = i;
    }
    arrivals[best].jobs += arrivals[best + 1].jobs;
    arrivals.erase(arrivals.begin() + static_cast<std::ptrdiff_t>(best) + 1);
}

Seconds Backlog::take(Seconds now) {
    const bool was_missed = now - missed_at < report_lag && missed.jobs > 0;
    missed.jobs -= was_missed ? 1 : 0;
    return std::max(0.0, now - (was_missed ? missed.at : remove_oldest(arrivals, 1, now)));
}

} // namespace drover::policy

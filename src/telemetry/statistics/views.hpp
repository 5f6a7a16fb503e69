#pragma once

// The statistics as JSON, for the dashboard and `drover top`.

#include <set>

#include "base/json.hpp"
#include "telemetry/statistics/statistics.hpp"

namespace drover::telemetry {

/// An empty text selects all.
struct Selection {
    std::set<std::string> apps;
    bool whole_host = false; ///< Also what belongs to no app.
    std::string pool;
    std::string queue;
    std::string job_class;
    bool with_series = true;
    std::string search; ///< Words that must all occur, in any case.
};

struct Moment {
    Seconds now = 0;
    Seconds unix_time = 0;
    Seconds uptime = 0;
};

/// The selection's pool, queue and class narrow only the series.
Json statistics_view(const Statistics& statistics, const Selection& selection, std::size_t window,
                     Moment moment);

/// Newest first.
Json recent_view(const Statistics& statistics, const Selection& selection, std::size_t limit, Moment moment);
Json timeline_view(const Statistics& statistics, const Selection& selection, Moment moment);

} // namespace drover::telemetry

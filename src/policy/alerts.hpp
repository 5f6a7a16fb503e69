#pragma once

// Which alerts fire, and when they resolve.

#include <functional>

#include "policy/programs.hpp"
#include "telemetry/statistics/statistics.hpp"

namespace drover::policy {

struct Alert {
    std::string kind;
    std::string app;     ///< Empty for a top-level program.
    std::string subject; ///< APP, APP/POOL or APP/POOL/QUEUE.
    std::string text;
    Seconds since = 0;
    Seconds last_true = 0;
    double usual_share = 0; ///< Of failures, before they rose. Below 0: not known then.
};

/// Those that fire, by kind and subject.
using Alerts = std::map<std::pair<std::string, std::string>, Alert>;

struct Notice {
    Alert alert;
    bool firing = true;
};

struct AlertSources {
    const Host& host;
    const Programs& programs;
    const telemetry::Figures& figures;
    int min_failures = -1; ///< The top level's.
    /// For how long a pool's broker has not answered, and why.
    std::function<std::pair<Seconds, std::string>(const App&, const Pool&)> outage;
    Seconds unix_time = 0;
};

/// Returns what has changed.
std::vector<Notice> review_alerts(Alerts& alerts, const AlertSources& sources, Seconds now);

} // namespace drover::policy

#pragma once

// Which alerts fire, and when they resolve.

#include <functional>

#include "policy/programs.hpp"
#include "policy/schedule/state.hpp"

namespace drover::policy {

enum class AlertKind {
    breaker_open,
    broker_unreachable,
    crash_loop,
    deploy_refused,
    failures,
    job_killed,
    max_backlog,
    max_wait,
    rolled_back,
    task_failed,
    task_missed,
    task_skipped
};
const char* name_of(AlertKind kind);

struct Alert {
    AlertKind kind = AlertKind::broker_unreachable;
    std::string app;     ///< Empty for a top-level program.
    std::string subject; ///< APP, APP/POOL, APP/POOL/QUEUE, APP/CLASS or APP/TASK.
    std::string text;
    Seconds since = 0;
    Seconds last_true = 0;
    double usual_share = 0; ///< Of failures, before they rose. Below 0: not known then.
};

/// Those that fire, by kind and subject.
using Alerts = std::map<std::pair<AlertKind, std::string>, Alert>;

/// An alert has begun to fire, or has resolved.
struct Notice {
    Alert alert;
    bool firing = true;
};

enum class Period { last_five_minutes, last_hour };

/// For how long a pool's broker has not answered, and why.
struct Outage {
    Seconds length = 0;
    std::string why;
};

struct AlertSources {
    const Host& host;
    const Programs& programs;
    const Schedules& schedules;
    std::function<OutcomeCounts(const App&, Period)> outcomes;
    int min_failures = -1; ///< The top level's.
    std::function<Outage(const PoolId&)> outage;
    Seconds unix_time = 0;
};

/// Returns what has changed.
std::vector<Notice> review_alerts(Alerts& alerts, const AlertSources& sources, Seconds now);

} // namespace drover::policy

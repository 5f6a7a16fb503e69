#pragma once

#include "fleet/fleets.hpp"
#include "jobs/failed_jobs.hpp"
#include "policy/scaling/pauses.hpp"
#include "programs/supervisor.hpp"
#include "telemetry/alerts/alert_monitor.hpp"
#include "web/dashboard.hpp"
#include "workers/supervisor.hpp"

namespace drover::master {

/// All that a master is made of, below its commands.
struct Parts {
    Parts(const Settings& settings, os::Fd lock, Dashboard::Ask ask)
        : context(settings, std::move(lock)), pauses(settings), dashboard(context, std::move(ask)) {}

    Context context;
    Pauses pauses;
    Brokers brokers{context};
    Crew crew{context, brokers};
    Programs programs{context};
    Monitor monitor{context, brokers, programs.state};
    Clerks clerks{context};
    Fleets fleets{context, brokers};
    Dashboard dashboard;
};

} // namespace drover::master

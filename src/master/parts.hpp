#pragma once

#include "master/clerks.hpp"
#include "master/crew.hpp"
#include "master/dashboard.hpp"
#include "master/fleets.hpp"
#include "master/monitor.hpp"
#include "master/pauses.hpp"
#include "master/programs.hpp"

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

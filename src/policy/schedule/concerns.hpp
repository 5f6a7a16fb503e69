#pragma once

// What is wrong with an app's scheduled tasks, for the alerts.

#include "policy/alerts.hpp"

namespace drover::policy {

struct ScheduleConcern {
    AlertKind kind = AlertKind::task_failed;
    std::string task; ///< Empty if it is about all of them.
    std::string text;
};

std::vector<ScheduleConcern> concerns_of(const Schedule& schedule, Seconds now);

} // namespace drover::policy

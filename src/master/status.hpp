#pragma once

#include "master/crew.hpp"
#include "master/programs.hpp"

namespace drover::master {

struct StatusSources {
    const Context& context;
    const Crew& crew;
    const Brokers& brokers;
    const Programs& programs;
};

/// What `drover status --json` prints, for these apps and, with `whole_host`, for what lies outside any.
std::string status_json(const StatusSources& from, const std::vector<policy::App*>& apps, bool whole_host);

/// One line for `systemctl status`.
std::string status_line(const policy::Host& host);

} // namespace drover::master

#pragma once

#include "master/crew.hpp"

namespace drover::master {

/// What `drover status --json` prints, for these apps.
std::string status_json(const Context& context, const Crew& crew, const Brokers& brokers,
                        const std::vector<policy::App*>& apps);

/// One line for `systemctl status`.
std::string status_line(const policy::Host& host);

} // namespace drover::master

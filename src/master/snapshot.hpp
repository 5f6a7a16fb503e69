#pragma once

#include "master/parts.hpp"

namespace drover::master {

/// What `drover status --json` prints, for these apps and, with `whole_host`, for what lies outside any.
std::string status_json(const Parts& from, const std::vector<policy::App*>& apps, bool whole_host);

/// One line for `systemctl status`.
std::string status_line(const policy::Host& host);

} // namespace drover::master

#pragma once

// What `http.read_token` may ask for, and what is taken out of its answers.

#include "control/protocol.hpp"

namespace drover::web {

/// Empty if that token may send this request, which changes nothing.
std::string read_only_objection(const control::Request& request);

/// An answer to `command`, without any job's arguments.
std::string without_arguments(const std::string& command, const std::string& answer);

} // namespace drover::web

#pragma once

#include "config/model.hpp"
#include "config/yaml/section.hpp"

namespace drover::config {

const std::vector<std::string>& app_keys();

/// Reads an app with its pools and programs, and checks that its directory, user and PHP exist.
App read_app(const std::string& name, const Field& field);

} // namespace drover::config

#pragma once

// The units that a package installs, for a host that has only the binary.

#include <string>
#include <vector>

#include "base/embedded_file.hpp"

namespace drover::setup {

/// The files of systemd/, embedded by the build.
const std::vector<EmbeddedFile>& unit_templates();

/// The text of drover.service. Both paths are absolute. Throws InputError for one that a unit cannot hold.
std::string system_unit(const std::string& binary, const std::string& config_file);

/// The text of drover@.service, which reads /etc/drover/USER.yaml.
std::string per_user_unit(const std::string& binary);

} // namespace drover::setup

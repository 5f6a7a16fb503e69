#pragma once

#include <string>
#include <vector>

#include "config/model.hpp"

namespace drover::setup {

/// An error loses or strands jobs as things stand; a warning can; a note only costs time.
enum class Severity { error, warning, note };

struct Finding {
    std::string check;
    Severity severity = Severity::error;
    std::string problem;
    std::string consequence;
    std::string fix;
    std::string app; ///< Empty for the host.
};

/// Boots `app`, or each app if that is empty, and checks it and the host. The worst findings come first.
std::vector<Finding> examine(const config::Config& config, const std::string& app);

std::string findings_as_text(const std::vector<Finding>& findings);
std::string findings_as_json(const std::vector<Finding>& findings);

} // namespace drover::setup

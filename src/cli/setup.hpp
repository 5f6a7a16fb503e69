#pragma once

// The commands for moving to Drover: init, import and doctor. None needs a master.

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"

namespace drover::cli {

/// Call the result after parsing. It runs the one that was chosen, if any, and gives its exit status.
std::function<std::optional<int>()> add_setup_commands(CLI::App& drover, const Options& options);

} // namespace drover::cli

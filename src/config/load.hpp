#pragma once

#include <string>

#include "config/model.hpp"
#include "config/problem.hpp"

namespace drover::config {

constexpr const char* system_file = "/etc/drover/drover.yaml";

struct Loaded {
    Config config; ///< To be used only if there are no errors.
    Problems problems;
    bool is_untrusted = false; ///< The main file was not read, since another user could have written it.
};

const std::vector<std::string>& top_keys();

/// Who may have written the main file.
enum class Trust {
    anyone,    ///< The operator has named it.
    own_files, ///< Drover has come upon it, so only root and this process's user.
};

/// Reads `file` and what it includes, and checks them against this host's directories and users. An included
/// file must have no writer that the main file lacks.
Loaded load_file(const std::string& file, Trust trust = Trust::anyone);

/// The same, with the file's content given.
Loaded load_text(const std::string& text, const std::string& file);

/// One default pool for the Laravel app in `directory`.
Loaded load_default(const std::string& directory);

/// Adds an error for each app or program whose user this process cannot become.
void require_runnable(Loaded& loaded, const std::string& file);

} // namespace drover::config

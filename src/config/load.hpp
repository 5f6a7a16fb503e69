#pragma once

#include <string>

#include "config/model.hpp"
#include "config/problem.hpp"

namespace drover::config {

struct Loaded {
    Config config; ///< To be used only if there are no errors.
    Problems problems;
};

const std::vector<std::string>& top_keys();

/// Reads `file` and what it includes, and checks them against this host's directories and users.
Loaded load_file(const std::string& file);

/// The same, with the file's content given.
Loaded load_text(const std::string& text, const std::string& file);

/// One default pool for the Laravel app in `directory`.
Loaded load_default(const std::string& directory);

/// Adds an error for each app or program whose user this process cannot become.
void require_runnable(Loaded& loaded, const std::string& file);

} // namespace drover::config

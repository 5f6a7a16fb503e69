#pragma once

#include "setup/import/supervisor/files.hpp"

namespace drover::setup {

/// Adds a note for each variable or command that seems to hold a secret. Supervisor's files are often
/// readable only by root, while an app's user may have to read ours.
void note_secrets(const SupervisorProgram& process, Draft& draft);

} // namespace drover::setup

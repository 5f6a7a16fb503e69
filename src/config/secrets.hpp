#pragma once

// Which of the master's variables each user's processes inherit.

#include "config/model.hpp"
#include "config/yaml/document.hpp"

namespace drover::config {

/// Records that `user` may see each `${X}` in the value. With a null `user`, only the master needs them.
void note_variables(const Node& node, const Account* user, VariableUsers& into);

/// The same for a map of programs, each of which may have a user of its own.
void note_program_variables(const Node& node, const std::vector<Program>& programs, VariableUsers& into);

void note_app_variables(const Node& node, const App& app, VariableUsers& into);

/// Adds the file's variables to `secrets` if it has several users, and withholds each secret from the
/// users whose settings do not name it. A master passes the same `secrets` at each reload, because a variable
/// stays in its environment when the app that named it has gone.
void withhold_secrets(Config& config, VariableUsers& secrets);

std::set<std::string> withheld_from(const Account& user, const VariableUsers& secrets);

} // namespace drover::config

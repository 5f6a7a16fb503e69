#pragma once

#include "config/model.hpp"
#include "config/yaml/section.hpp"

namespace drover::config {

/// The most processes that one program may have.
constexpr int instance_limit = 1'000;

/// `restart_on_deploy` is for an app's programs alone.
const std::vector<std::string>& program_keys();

/// A list of words, or a line that is split as a shell would.
void read_command(const Field& field, std::vector<std::string>& into);

/// Reads a program of `app` or, with null, of the top level. False once `into` can take no more.
bool add_program(const std::string& name, const Field& field, const Launch* app, std::vector<Program>& into);

} // namespace drover::config

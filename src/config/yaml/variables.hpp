#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace drover::config {

struct Expansion {
    std::string text;
    std::vector<bool> inserted; ///< For each byte, whether it came from the environment.
    std::string fault;          ///< What is wrong, then the fix. It never holds a variable's value.
    std::vector<std::string> variables;
};

/// Replaces `${X}` and `${X:-default}` from this process's environment. `$${` gives a literal `${`.
Expansion expand_variables(std::string_view written);

bool is_variable_name(std::string_view name);

} // namespace drover::config

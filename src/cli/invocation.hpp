#pragma once

#include <map>
#include <variant>

#include "control/command_table.hpp"

namespace drover::cli {

/// One command as it was typed. Arguments go by their keys, such as `APP` and `--json`.
struct Invocation {
    const control::Command* command = nullptr;
    std::map<std::string, std::vector<std::string>> given; ///< With the common options. A flag has no value.
    std::vector<std::string> argv;

    [[nodiscard]] bool has(const std::string& key) const { return given.contains(key); }
    [[nodiscard]] std::vector<std::string> list(const std::string& key) const;
    [[nodiscard]] std::string text(const std::string& key, const std::string& otherwise = "") const;
    /// Absolute, but as it was called and not resolved: a package may upgrade it by pointing a symlink
    /// elsewhere.
    [[nodiscard]] std::string own_binary() const;
    /// As control::Argument describes it.
    [[nodiscard]] control::Request request() const;
};

/// Reads the command line by control's table of commands. Where that ends the program, as for `--help` or a
/// mistake, it prints what is due and gives the exit status.
std::variant<Invocation, int> parse_command_line(int argc, char** argv);

} // namespace drover::cli

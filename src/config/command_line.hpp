#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace drover::config {

/// Python's shlex, which Supervisor uses, keeps more backslashes than a shell does.
enum class Quoting { posix, python };

struct CommandLine {
    std::vector<std::string> words;
    char shell_operator = 0; ///< The first one outside quotes. It stays in its word.
    bool unfinished = false; ///< It ends inside quotes, or in a backslash.
};

/// Splits as a shell does, and expands nothing. Bytes that `inserted` marks are a variable's value: as in a
/// shell, they are never quotes or operators.
CommandLine split_command(std::string_view text, Quoting quoting, const std::vector<bool>& inserted = {});

} // namespace drover::config

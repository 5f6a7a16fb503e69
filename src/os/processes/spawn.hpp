#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/account.hpp"

namespace drover::os {

using Environment = std::map<std::string, std::string>;

struct Command {
    std::vector<std::string> argv;
    Environment env;
    std::string directory = "/";
    const Account* user = nullptr; ///< Null: our own.
    std::string must_read; ///< A file that is checked as that user, for a clearer error than the program's.
    int input = -1;        ///< Becomes 0; by default /dev/null does.
    int output = -1;       ///< Becomes 1 and 2.
    int extra = -1;        ///< Becomes 3.
    int second_extra = -1; ///< Becomes 4. It needs `extra`.
    int umask = -1;        ///< Below 0: our own.
    int orphan_signal = 0; ///< What it gets if we die.
    std::string program;   ///< Empty: the first of argv.
};

/// Child is the only caller. Starts the command in a session of its own. It does not wait for the exec, which
/// a slow file system can hold up: a step that fails in the child is named on its output, and the child exits
/// 127. Throws std::system_error.
pid_t spawn(const Command& command);

/// A command that runs this binary. Of our variables it gets only LD_LIBRARY_PATH, which it may need to load.
Command own_command(const std::vector<std::string>& arguments, int input);

Environment own_environment();

/// Lifts our descriptor limit as far as allowed. Children get the old one, as PHP's select() needs low
/// numbers.
void raise_descriptor_limit();
/// That old limit, which an upgrade has to pass on.
std::uint64_t children_descriptor_limit();
void set_children_descriptor_limit(std::uint64_t limit);

/// Throws std::system_error unless `count` more descriptors can be opened. `any` is an open one.
void require_spare_descriptors(int any, const std::string& what, std::size_t count);

/// "exited with status 1", "killed by SIGKILL".
std::string describe_exit(int wait_status);

} // namespace drover::os

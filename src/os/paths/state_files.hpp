#pragma once

// Root keeps its socket and its state only where no other user can reach them.

#include <string>
#include <vector>

#include <sys/types.h>

namespace drover::master {

/// A sentence for each of the two that another user could take over. Either may be empty, for none.
std::vector<std::string> unsafe_directories(const std::string& socket, const std::string& state_directory);

/// A file in the state directory; empty if there is none. Throws std::system_error, as for one that another
/// user has put there.
std::string read_state_file(const std::string& path);

/// Creates the directory too. Throws std::system_error.
void write_state_file(const std::string& path, std::string_view content, mode_t mode);

} // namespace drover::master

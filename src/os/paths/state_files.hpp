#pragma once

// What a master keeps across its own restart. Root keeps it only where no other user can reach it.

#include <string>
#include <vector>

#include <sys/types.h>

namespace drover::os {

/// One master's files in the state directory, which several masters may share.
class StateFiles {
public:
    /// `directory` may be empty for a master that keeps nothing.
    StateFiles(std::string directory, std::string socket);

    [[nodiscard]] bool has_directory() const { return !directory_.empty(); }
    /// The file's name includes the path of the master's socket, which keeps masters apart.
    [[nodiscard]] std::string path_of(const std::string& kind, const std::string& extension) const;

private:
    std::string directory_;
    std::string suffix_;
};

/// A warning for the socket's directory and for the state directory, if another user could take it over. An
/// empty argument is skipped.
std::vector<std::string> unsafe_directories(const std::string& socket, const std::string& state_directory);

/// Empty if there is no such file. Throws std::system_error, as for one that another user has put there.
std::string read_state_file(const std::string& path, std::size_t limit = 1 << 20);

/// Creates the file's directory, and makes sure that no other user controls it. Throws std::system_error.
void prepare_state_file(const std::string& path);

/// Creates the directory too. Throws std::system_error.
void write_state_file(const std::string& path, std::string_view content, mode_t mode);

} // namespace drover::os

#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "os/fd.hpp"

namespace drover::os {

/// At most `limit` bytes from the start. Throws std::system_error.
std::string read_file(const std::string& path, std::size_t limit);
std::string read_file(int fd, std::size_t limit);

/// Returns an empty string on any error. For /proc and /sys, where files can vanish at any time.
std::string read_if_there(const std::string& path, std::size_t limit = 1 << 16);

/// Replaces the file in one step. Throws std::system_error.
void write_file(const std::string& path, std::string_view content, mode_t mode);
void write_all(int fd, std::string_view content, const std::string& what);

/// A file without a name, open at its start. It is for data that must not appear in argv or on disk. Throws
/// std::system_error.
Fd memory_file(std::string_view content = {});

/// Creates the directory, and its parents, with exactly this mode whatever the umask. One that exists is
/// kept.
void make_directory(const std::string& path, mode_t mode);

/// The files that a glob matches, relative to `base`, in order.
std::vector<std::string> match_files(const std::string& base, const std::string& pattern);

/// What exec would run for `name`, from `directory`, with the PATH in `env` or else our own.
std::optional<std::string> find_program(const std::string& name,
                                        const std::map<std::string, std::string>& env,
                                        const std::string& directory);

/// The path without symlinks, or as it was given if it leads nowhere.
std::string resolve(const std::string& path);

} // namespace drover::os

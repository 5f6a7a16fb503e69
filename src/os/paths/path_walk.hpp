#pragma once

#include <functional>
#include <string>

#include "os/fd.hpp"

namespace drover::os {

/// Opens `name` in `directory` with open_step(), and may look at it. `path` is that entry's own, without
/// links. Throws std::system_error.
using Step = std::function<Fd(int directory, const std::string& name, const std::string& path)>;

/// Follows an absolute path one directory or link at a time, so that nothing can be swapped between a look
/// at an entry and its use. Returns the last entry. Throws std::system_error.
Fd walk_path(const std::string& path, const Step& step);

/// A descriptor that only names the entry, even if that is a link. Throws std::system_error.
Fd open_step(int directory, const std::string& name, const std::string& path);

/// A path that leads to the very file that the descriptor names.
std::string path_of(const Fd& fd);

} // namespace drover::os

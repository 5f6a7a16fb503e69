#pragma once

// Who can change what a path leads to.

#include <optional>
#include <string>
#include <vector>

#include <sys/stat.h>

#include "base/account.hpp"
#include "os/fd.hpp"

namespace drover::os {

/// Someone other than root who can change a file, or a directory or link on the way to it.
struct Writer {
    enum class Kind { owner, group, acl, everyone };

    Kind kind = Kind::owner;
    std::string path;
    uid_t uid = 0; ///< The entry's owner and group.
    gid_t gid = 0;
    bool is_directory = false;

    /// Whether `user` is, or may be, this writer.
    [[nodiscard]] bool includes(const Account& user) const;
    [[nodiscard]] bool is_same_as(const Writer& other) const;
    /// "/var/www belongs to www-data"
    [[nodiscard]] std::string describe() const;
};

struct TracedPath {
    Fd fd;         ///< Names the file; see path_of(). Empty if the path leads nowhere.
    int error = 0; ///< The errno, if `fd` is empty.
    struct stat info {};
    std::vector<Writer> writers; ///< From the root down, as far as the path exists.

    /// The first writer who is neither this process's user nor one of `trusted`.
    [[nodiscard]] std::optional<Writer> untrusted_writer(const std::vector<Writer>& trusted = {}) const;
    /// The first writer who is, or may be, this user.
    [[nodiscard]] std::optional<Writer> writable_by(const Account& user) const;
};

/// A sticky directory such as /tmp adds no writer, since only an entry's owner can replace it there.
TracedPath trace_path(const std::string& path);

} // namespace drover::os

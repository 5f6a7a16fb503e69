#pragma once

#include <optional>

#include "os/fd.hpp"
#include "os/users.hpp"

namespace drover::os {

/// A directory that root may write in even though another user controls the way to it. From the first
/// directory or link that such a user owns, every step has only that user's rights. If a link further on
/// belongs to yet another user, it must lead to a directory that the link's owner can write to as well.
class GuardedDirectory {
    template <class Action>
    auto as_first_owner(Action action) const {
        std::optional<FileRightsOf> rights;
        if (first_owner_)
            rights.emplace(*first_owner_);
        return action();
    }

public:
    /// Creates what is missing. Throws std::system_error.
    explicit GuardedDirectory(const std::string& path);

    /// Calls `action` with the directory's descriptor, under those rights.
    template <class Action>
    auto with(Action action) const {
        return as_first_owner([&] { return action(fd_.get()); });
    }

private:
    Fd fd_;
    std::optional<Account> first_owner_; ///< The first user besides root who owns a part of the path.
};

} // namespace drover::os

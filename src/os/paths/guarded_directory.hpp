#pragma once

#include <optional>

#include "os/fd.hpp"
#include "os/users.hpp"

namespace drover::os {

/// A directory that root may write in even though another user controls the way to it. From the first
/// directory or link that such a user owns, every step has only that user's rights. A further user's link
/// must lead to where that user could write too.
class GuardedDirectory {
    template <class Action>
    auto as_keeper(Action action) const {
        std::optional<FileRightsOf> rights;
        if (keeper_)
            rights.emplace(*keeper_);
        return action();
    }

public:
    /// Creates what is missing. Throws std::system_error.
    explicit GuardedDirectory(const std::string& path);

    /// Calls `action` with the directory's descriptor, under those rights.
    template <class Action>
    auto with(Action action) const {
        return as_keeper([&] { return action(fd_.get()); });
    }

private:
    Fd fd_;
    std::optional<Account> keeper_; ///< That first user.
};

} // namespace drover::os

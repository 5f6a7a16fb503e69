#pragma once

#include <optional>
#include <string>

#include "base/account.hpp"

namespace drover::config {

/// Whom root may take a file of an app to belong to.
struct PathOwner {
    std::optional<Account> account; ///< Nothing if that cannot be told.
    /// Why it cannot, or why it is not the file's own owner.
    std::string reason;
};

/// Whoever can replace a file can put any user's file in its place, so its owner alone proves nothing. This
/// is the one user besides root who owns the file or a directory or link on the way to it; with none, root.
PathOwner owner_of(const std::string& path);

/// Whether the user can write to the app's `storage`, if it has one. Only root can ask.
bool can_use_storage(const Account& user, const std::string& directory);

} // namespace drover::config

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/account.hpp"

namespace drover::config {

/// The user that a root master may run an app as, when the configuration names none.
struct AppOwner {
    std::optional<Account> account; ///< Nothing if that cannot be told.
    /// Why there is no account, or why the account is not the owner of artisan.
    std::string reason;
};

/// Whoever can replace a file can put any user's file in its place, so the owner of artisan proves nothing.
/// This is the one user besides root who owns artisan, or a directory or link on the way to it. With none, it
/// is whoever owns the directories that Laravel writes PHP to; else root.
AppOwner owner_of_app(const std::string& directory);

/// For an app whose file names no user: why root must not boot this release as `user`, or nothing.
std::string release_owner_error(const std::string& directory, const Account& user);

/// A warning if a command that runs as `user` names an absolute path that `app_user` can change; else
/// nothing.
std::string privilege_warning(const Account& app_user, const Account& user,
                              const std::vector<std::string>& paths);

/// Whether the user can write to the app's `storage`, if it has one. Only root can ask.
bool can_use_storage(const Account& user, const std::string& directory);

} // namespace drover::config

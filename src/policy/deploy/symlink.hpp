#pragma once

// Deploys that nobody has asked for by a command: after the app's directory has come to lead to another
// release.

#include <functional>

#include "policy/ref.hpp"

namespace drover::policy {

/// Asked only where a decision depends on it.
struct Disk {
    /// Nothing if the path leads nowhere, as it does for a moment during `ln -sfn`.
    std::function<std::optional<std::string>(const std::string& path)> resolve;
    std::function<bool(const std::string& release)> has_artisan;
};

/// Deploys the release that the app's directory leads to, if the app has `follow_symlink`, or if its present
/// release can serve no more. Also forgets a refused deploy or a rollback once the link has been turned back.
void follow_symlink(Ref<Host> host, Ref<App> ref, const Disk& disk, Seconds now);

} // namespace drover::policy

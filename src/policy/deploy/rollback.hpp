#pragma once
// Going back to an earlier release. The app's symlink is never touched, so until the next deploy the workers
// run another release than `directory` leads to.

#include "policy/deploy/symlink.hpp"

namespace drover::policy {

/// What follows a switch of releases by no more than this belongs to the same deploy.
constexpr Seconds same_deploy_span = 600;

/// Empty if the app can go back to `releases.earlier.back()`.
std::string obstacle_to_rollback(const App& app, const Disk& disk);

/// Asks for a generation from `release`, in place of the one that `directory` leads to. Returns its id.
int request_rollback(Ref<App> ref, const std::string& release, const std::string& instead_of);

/// The app's current generation has just replaced `before`.
void release_accepted(Host& host, App& app, const Generation& before, Seconds now);

/// Starts the track records anew, for a watch of code that may have overwritten the last.
void begin_records_in_place(App& app);

/// For a watch that has passed.
void end_blame_of_passed_classes(Releases& releases, const Watch& watch);

/// What a master keeps of an app's releases across its own restart.
struct SavedReleases {
    std::string release;
    std::string instead_of;
    std::vector<std::string> earlier;
    uid_t uid = 0;                ///< Of the user that they ran as.
    std::set<std::string> blamed; ///< The classes for which a watch has found `release` bad.

    bool operator==(const SavedReleases&) const = default;
};

SavedReleases save_releases(const App& app);

/// For an app that has no worker yet. A rollback goes on, unless `directory` has been moved meanwhile or
/// `can_run` is false.
void restore_releases(Ref<Host> host, Ref<App> ref, const SavedReleases& saved, bool can_run, Seconds now);

std::string describe_rollback(const Generation& generation);

} // namespace drover::policy

#pragma once

#include "os/paths/state_files.hpp"
#include "policy/deploy/rollback.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::master {

/// This host's file system, for the policy's questions about releases.
policy::Disk local_disk();

/// Keeps each app's earlier releases and its rollback in a file, so that both outlast the master.
class ReleaseFile {
public:
    ReleaseFile(policy::Ref<policy::Host> host, telemetry::EventLog& events,
                const os::StateFiles& state_files);

    /// Call once the apps are configured, and before any worker starts.
    void load();
    /// Call after each plan.
    void write_if_changed();

private:
    using SavedApps = std::map<std::string, policy::SavedReleases>;

    void restore(policy::Ref<policy::App> app, const policy::SavedReleases& saved);

    policy::Ref<policy::Host> host_;
    telemetry::EventLog& events_;
    std::string path_; ///< Empty: none is kept.
    SavedApps written_;
};

} // namespace drover::master

#pragma once

// The files in which `drover jobs delete` saves payloads. The bridge's SavedJobs writes all but the first
// line.

#include "base/account.hpp"
#include "os/fd.hpp"

namespace drover::jobs {

struct SavedJobsFile {
    std::string path;
    os::Fd fd;
};

/// A new file that only `owner` can read. Throws control::CommandError.
SavedJobsFile create_saved_jobs(const std::string& state_directory, const std::string& app,
                                const Account& owner);

/// Removes a file to which no job has been added.
void remove_if_empty(const std::string& path);

struct RestoreRights {
    Account caller;
    bool is_admin = false;
    uid_t app_user = 0;
};

/// Opens and locks a file for a restore. `name` is an absolute path, or the bare name of a file that this
/// master has made. Throws control::CommandError.
SavedJobsFile open_saved_jobs(const std::string& state_directory, const std::string& name,
                              const std::string& app, const RestoreRights& rights);

} // namespace drover::jobs

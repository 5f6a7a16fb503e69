#include "setup/doctor/host.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"
#include "config/environment.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/processes/process.hpp"
#include "os/users.hpp"
#include "setup/import/worker_command.hpp"

namespace drover::setup {
namespace {

namespace fs = std::filesystem;

/// Empty if we may not know.
std::string working_directory_of(const std::string& proc) {
    // In a container root lacks the right to trace, and may read this only as the process's own user.
    struct stat owner {};
    stat(proc.c_str(), &owner);
    const os::FileRightsOf rights({"", owner.st_uid, owner.st_gid});
    std::error_code unreadable;
    return fs::read_symlink(proc + "/cwd", unreadable);
}

} // namespace

bool is_release_of(const fs::path& release, const fs::path& current) {
    return release == current ||
           (release.parent_path() == current.parent_path() && current.parent_path().filename() == "releases");
}

Bytes total_memory() {
    Bytes total = Bytes{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
    const auto apply_limit = [&](const std::string& file) {
        total = std::min(total, os::number_after(os::read_if_there(file), "").value_or(total));
    };
    for (fs::path group = os::Machine().cgroup(); group.has_relative_path(); group = group.parent_path())
        apply_limit(group / "memory.max");
    apply_limit("/sys/fs/cgroup/memory/memory.limit_in_bytes");
    return total;
}

std::vector<ForeignCommand> foreign_commands(const std::string& directory) {
    const auto current = os::resolve(directory);
    std::vector<ForeignCommand> found;
    for (const auto& process : os::all_processes()) {
        const auto proc = fmt::format("/proc/{}", process.pid);
        // Drover's own workers are skipped because their process title is a single word, which is no artisan
        // call. Their subprocesses are skipped because they inherit the token variable.
        const auto words = split(os::read_if_there(proc + "/cmdline"), '\0');
        if (!fs::path(words[0]).filename().string().starts_with("php"))
            continue;
        const auto call = find_artisan_call(words, working_directory_of(proc));
        if (call && is_release_of(os::resolve(call->app_directory), current) &&
            os::initial_variable(process.pid, config::token_variable).empty())
            found.push_back(
                {process.pid, call->command,
                 std::string(trim(os::read_if_there(fmt::format("/proc/{}/comm", process.parent))))});
    }
    return found;
}

} // namespace drover::setup

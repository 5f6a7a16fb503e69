#include "jobs/saved_jobs.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "control/protocol.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/paths/path_walk.hpp"
#include "os/paths/state_files.hpp"
#include "os/random.hpp"
#include "os/users.hpp"
#include "telemetry/log/log_format.hpp"

namespace drover::jobs {
namespace {

constexpr int saved_jobs_format = 1;
constexpr const char* saved_jobs_marker = "deleted jobs";
constexpr std::size_t header_limit = 4096;

[[noreturn]] void refuse_file(const std::string& path, const std::string& why) {
    throw control::CommandError(control::failed, printable(path) + " " + why);
}

std::string saved_jobs_directory(const std::string& state_directory) {
    return state_directory + "/deleted";
}

/// It is not opened for reading yet, since to open a device can have an effect.
os::Fd find_saved_jobs(const std::string& path, struct stat& info) {
    os::Fd found(os::check(open(path.c_str(), O_PATH | O_CLOEXEC), "open " + path));
    fstat(found.get(), &info);
    if (!S_ISREG(info.st_mode))
        refuse_file(path, "is not a file");
    return found;
}

/// A payload is code to the worker that unserializes it.
void require_trusted_writer(const std::string& path, const struct stat& info, uid_t app_user) {
    if (info.st_uid != 0 && info.st_uid != geteuid() && info.st_uid != app_user)
        refuse_file(path,
                    fmt::format("belongs to {}, who could have put any code in it; if you trust it, make it "
                                "your own with chown",
                                os::account_of(info.st_uid, info.st_gid).name));
    if ((info.st_mode & (S_IWGRP | S_IWOTH)) != 0)
        refuse_file(
            path,
            "can be written by other users, who could put any code in it; if you trust it, chmod it 600");
}

void require_header(const std::string& path, const os::Fd& file, const std::string& app) {
    const auto start = os::read_file(file.get(), header_limit);
    const auto brace = std::min(start.find('{'), start.size());
    if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
        refuse_file(path, "has been saved as UTF-16; save it as UTF-8");
    const Json header = Json::parse(start.substr(brace, start.find('\n', brace) - brace), nullptr, false);
    const auto field = [&](const char* name) {
        return header.is_object() ? header.value(name, Json()) : Json();
    };
    if (field("drover") != saved_jobs_marker)
        refuse_file(path, "was not written by `drover jobs delete`, or has lost its first line");
    if (field("format") != saved_jobs_format)
        refuse_file(path, "was written by a later version of Drover");
    if (field("app") != app)
        refuse_file(
            path, fmt::format("holds the jobs of the app {}, not those of {}", to_ascii(field("app")), app));
}

} // namespace

SavedJobsFile create_saved_jobs(const std::string& state_directory, const std::string& app,
                                const Account& owner) {
    auto time =
        telemetry::format_time(os::unix_time()).substr(0, std::string_view("2030-01-31T14:00:00").size());
    std::erase(time, ':');
    const auto path = fmt::format("{}/{}-{}-{}.jsonl", saved_jobs_directory(state_directory), app, time,
                                  os::random_token().substr(0, 6));
    try {
        os::prepare_state_file(path);
        os::Fd file(
            os::check(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "create " + path));
        if (geteuid() == 0)
            os::check(fchown(file.get(), owner.uid, owner.gid), "create " + path);
        flock(file.get(), LOCK_EX | LOCK_NB);
        const Json header{{"drover", saved_jobs_marker}, {"format", saved_jobs_format}, {"app", app}};
        os::write_all(file.get(), to_line(header), "write " + path);
        return {path, std::move(file)};
    } catch (const std::system_error& error) {
        unlink(path.c_str());
        throw control::CommandError(
            control::failed,
            fmt::format("nothing was deleted, since the jobs cannot be saved first: cannot {}",
                        error.what()));
    }
}

void remove_if_empty(const std::string& path) {
    const auto start = os::read_if_there(path, header_limit);
    if (!start.empty() && start.find('\n') == start.size() - 1)
        unlink(path.c_str());
}

SavedJobsFile open_saved_jobs(const std::string& state_directory, const std::string& name,
                              const std::string& app, const RestoreRights& rights) {
    const auto directory = saved_jobs_directory(state_directory);
    const auto path = name.find('/') == std::string::npos ? directory + "/" + name : name;
    if (!path.starts_with('/') || path.find('\0') != std::string::npos)
        throw control::CommandError(control::bad_usage, "name the file by its absolute path");
    // The state directory may be closed to the user whose file is in it.
    const bool is_ours = std::filesystem::path(path).parent_path() == directory;
    try {
        std::optional<os::FileRightsOf> as_caller;
        if (!is_ours && !rights.is_admin)
            as_caller.emplace(rights.caller);
        struct stat info {};
        const os::Fd found = find_saved_jobs(path, info);
        if (!rights.is_admin && info.st_uid != rights.caller.uid)
            refuse_file(path, "is not yours");
        require_trusted_writer(path, info, rights.app_user);
        os::Fd file(
            os::check(open(os::path_of(found).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC), "open " + path));
        require_header(path, file, app);
        if (flock(file.get(), LOCK_EX | LOCK_NB) != 0)
            refuse_file(path, "is in use by a delete or another restore");
        return {path, std::move(file)};
    } catch (const std::system_error& error) {
        throw control::CommandError(control::failed, "cannot " + printable(error.what()));
    }
}

} // namespace drover::jobs

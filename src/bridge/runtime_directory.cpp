#include "bridge/runtime_directory.hpp"

#include <chrono>
#include <filesystem>
#include <set>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/archive.hpp"
#include "bridge/files.hpp"
#include "os/files.hpp"
#include "os/paths/path_walk.hpp"
#include "os/paths/path_writers.hpp"
#include "os/paths/state_files.hpp"
#include "os/processes/process.hpp"

namespace drover::bridge {

namespace fs = std::filesystem;

constexpr std::size_t process_file_limit = 16 << 20;

/// Format 1 of `TOKEN.worker`.
static void serialize(Archive& archive, ProcessFile& file) {
    archive.field("token", file.token);
    archive.field("app", file.app);
    archive.field("pool", file.pool);
    archive.field("release", file.release);
    archive.field("uid", file.uid);
    archive.field("gid", file.gid);
    archive.field("pid", file.pid);
    archive.field("started", file.started);
    archive.field("cgroup", file.cgroup);
    bool is_program = file.kind == ProcessFile::Kind::program;
    archive.field("is_program", is_program);
    if (archive.is_reading())
        file.kind = is_program ? ProcessFile::Kind::program : ProcessFile::Kind::worker;
}

static void write_script(const std::string& path, std::string_view content) {
    // One that is there already is kept, so that a full disk is no obstacle to a restart.
    if (os::read_if_there(path) == content)
        return;
    os::make_directory(fs::path(path).parent_path(), 0755);
    os::write_file(path, content, 0644);
    // Opcache shares only files that are older than the template, and the first template starts at once.
    fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::seconds(2));
}

RuntimeDirectory::RuntimeDirectory(std::string socket, bool is_default_socket, os::Fd inherited)
    : socket_(std::move(socket)), is_default_socket_(is_default_socket), path_(socket_ + ".d"),
      epoch_(os::pid_epoch()), lock_(std::move(inherited)) {
    if (!lock_)
        take_lock();
    try {
        os::make_directory(path_of("bridge"), 0755);
        for (const auto& file : bridge::files())
            write_script(path_of("bridge/" + std::string(file.name)), file.content);
    } catch (const std::system_error& error) {
        throw std::system_error(error.code(), "write to " + path_);
    }
}

void RuntimeDirectory::require_safe_directory() const {
    const auto problems = os::unsafe_directories(socket_, "");
    if (geteuid() == 0 && !problems.empty())
        throw std::runtime_error(problems[0]);
    // A master that is not root only warns of such a directory, because a container's volume is often open to
    // all. It does refuse a default directory that another user has made first.
    if (!is_default_socket_)
        return;
    for (const auto& writer : os::trace_path(fs::path(socket_).parent_path()).writers) {
        if (writer.kind == os::Writer::Kind::owner && writer.uid != geteuid())
            throw std::runtime_error(writer.describe() + "; set `socket` to a path of your own");
    }
}

void RuntimeDirectory::take_lock() {
    const auto parent = fs::path(socket_).parent_path().string();
    // It is checked twice, because until it exists another user may be able to create it.
    require_safe_directory();
    os::make_directory(parent, 0755);
    require_safe_directory();
    struct stat info {};
    os::check(stat(parent.c_str(), &info), "open " + parent);
    if (geteuid() != 0 && info.st_uid != 0 && info.st_uid != geteuid())
        throw std::runtime_error(parent + " belongs to another user; set `socket` to a path of your own");
    do {
        os::make_directory(path_, 0711);
        lock_ = os::Fd(
            os::check(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), "open " + path_));
        if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0)
            throw std::runtime_error("a master is already running at " + socket_);
        fstat(lock_.get(), &info);
    } while (info.st_nlink == 0); // a master that was stopping has just removed it
    // Workers run the PHP files in here.
    if (info.st_uid != geteuid() || (info.st_mode & (S_IWGRP | S_IWOTH)) != 0)
        throw std::runtime_error(path_ + " can be written by another user; remove it");
}

std::string RuntimeDirectory::path_of(const std::string& name) const {
    return os::path_of(lock_) + "/" + name;
}

os::Fd RuntimeDirectory::open_for(const Account& user, const std::string& name, int flags) const {
    const auto what = "create a file in " + path_;
    os::Fd fd(os::check(openat(lock_.get(), name.c_str(), flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600),
                        what));
    if (user.uid != geteuid())
        os::check(fchown(fd.get(), user.uid, user.gid), what);
    return fd;
}

os::Fd RuntimeDirectory::open_output(const std::string& token, const Account& user) const {
    // A named pipe, so that the next master can take up a survivor's output.
    if (mkfifoat(lock_.get(), (token + ".out").c_str(), 0600) != 0 && errno != EEXIST)
        os::check(-1, "create a file in " + path_);
    return open_for(user, token + ".out", O_RDWR);
}

os::Fd RuntimeDirectory::open_record(const std::string& token, const Account& user) const {
    return open_for(user, token + ".job", O_RDWR | O_CREAT);
}

void RuntimeDirectory::create_details(const std::string& token, const Account& user) const {
    const os::Fd created = open_for(user, token + ".details", O_RDWR | O_CREAT);
}

os::Fd RuntimeDirectory::read_details(const std::string& token) const {
    return os::Fd(
        openat(lock_.get(), (token + ".details").c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

os::Fd RuntimeDirectory::open_report(const std::string& token, const Account& user) const {
    return open_for(user, token + ".report", O_RDWR | O_CREAT);
}

void RuntimeDirectory::create_interrupt(const std::string& token) const {
    const os::Fd created = open_for({.uid = geteuid()}, token + ".interrupt", O_RDONLY | O_CREAT);
}

os::Fd RuntimeDirectory::open_output_for_worker(const std::string& token) const {
    return os::Fd(
        os::check(openat(lock_.get(), (token + ".out").c_str(), O_WRONLY | O_CLOEXEC), "open its output"));
}

void RuntimeDirectory::write_process_file(const ProcessFile& file) const {
    Json json = Archive::write(file);
    json["format"] = 1;
    json["epoch"] = epoch_;
    if (file.kind == ProcessFile::Kind::run)
        json["run"] = file.run;
    os::write_file(path_of(file.token + ".worker"), to_line(json), 0600);
}

void RuntimeDirectory::remove_files(const std::string& token) const {
    for (const char* kind : {".worker", ".job", ".details", ".out", ".report", ".interrupt"})
        unlinkat(lock_.get(), (token + kind).c_str(), 0);
}

std::vector<ProcessFile> RuntimeDirectory::survivors(ProcessFile::Kind kind) const {
    std::set<std::string> tokens;
    for (const auto& entry : fs::directory_iterator(path_of("")))
        tokens.insert(entry.path().stem());
    std::vector<ProcessFile> found;
    for (const auto& token : tokens) {
        const auto text = os::read_if_there(path_of(token + ".worker"), process_file_limit);
        const auto json = Json::parse(text, nullptr, false);
        if (!json.is_object() || json.value("epoch", "") != epoch_) {
            remove_files(token);
            continue;
        }
        auto file = Archive::read<ProcessFile>(json);
        if (json.contains("run")) {
            file.kind = ProcessFile::Kind::run;
            file.run = json["run"];
        }
        if (file.kind == kind)
            found.push_back(std::move(file));
    }
    return found;
}

void RuntimeDirectory::release() {
    std::error_code ignored;
    if (fs::is_socket(socket_, ignored))
        unlink(socket_.c_str());
    for (const auto& entry : fs::directory_iterator(path_of(""), ignored))
        fs::remove_all(entry, ignored);
    rmdir(path_.c_str());
    lock_ = {};
}

} // namespace drover::bridge

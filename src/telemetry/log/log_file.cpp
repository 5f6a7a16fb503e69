#include "telemetry/log/log_file.hpp"

#include <filesystem>

#include <fcntl.h>
#include <sys/stat.h>

#include "os/files.hpp"

namespace drover::telemetry {

std::int64_t RotatingFile::write(std::string_view lines) {
    try {
        const bool reopen_requested = must_reopen_.exchange(false);
        if (reopen_requested || !file_)
            open();
        while (!lines.empty())
            append(lines);
        error_.clear();
    } catch (const std::runtime_error& error) {
        file_ = {};
        const bool is_repeat = error_ == error.what();
        error_ = error.what();
        fallback_(lines, is_repeat ? "" : error_);
    }
    failing_ = !error_.empty();
    return 0;
}

void RotatingFile::open() {
    const std::filesystem::path path = config_.path;
    directory_.emplace(path.parent_path());
    file_ = directory_->with([&](int directory) {
        const int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
        const int fd = openat(directory, path.filename().c_str(), flags, 0640);
        // A symbolic link gives ELOOP. The check below reports that more clearly.
        if (fd < 0 && errno == ELOOP)
            return os::Fd();
        return os::Fd(os::check(fd, "open " + config_.path));
    });
    if (struct stat info{}; fstat(file_.get(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_nlink > 1)
        throw std::runtime_error("use " + config_.path + ": it is a link, or not a plain file");
}

void RotatingFile::rotate() {
    const auto name = [base = std::filesystem::path(config_.path).filename().string()](int age) {
        return age == 0 ? base : base + "." + std::to_string(age);
    };
    directory_->with([&](int directory) {
        const auto require = [&](int result) {
            if (result != 0 && errno != ENOENT)
                os::check(result, "rotate " + config_.path);
        };
        require(unlinkat(directory, name(config_.keep).c_str(), 0));
        for (int age = config_.keep; age > 0; --age)
            require(renameat(directory, name(age - 1).c_str(), directory, name(age).c_str()));
    });
    open();
}

void RotatingFile::append(std::string_view& lines) {
    // The file is examined at each write, since a tool such as logrotate may have truncated or removed it.
    struct stat info {};
    fstat(file_.get(), &info);
    if (info.st_nlink == 0)
        return open();
    auto part = lines;
    if (config_.max_size > 0) {
        const auto room = static_cast<std::size_t>(std::max<Bytes>(0, config_.max_size - info.st_size));
        const auto last_end = lines.substr(0, room).rfind('\n');
        if (last_end == std::string_view::npos && info.st_size > 0)
            return rotate();
        // An empty file takes one whole line even if that is over the limit.
        const auto end = last_end == std::string_view::npos ? lines.find('\n') : last_end;
        part = lines.substr(0, end + 1);
    }
    try {
        os::write_all(file_.get(), part, "write " + config_.path);
    } catch (const std::system_error&) {
        os::check(ftruncate(file_.get(), info.st_size), "write " + config_.path); // leaves no half line
        throw;
    }
    lines.remove_prefix(part.size());
}

} // namespace drover::telemetry

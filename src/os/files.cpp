#include "os/files.hpp"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.hpp"

namespace drover::os {

namespace fs = std::filesystem;

std::string read_file(int fd, std::size_t limit) {
    std::string content;
    std::array<char, 16384> chunk; // NOLINT(cppcoreguidelines-pro-type-member-init)
    while (content.size() < limit) {
        const auto wanted = std::min(chunk.size(), limit - content.size());
        auto got = pread(fd, chunk.data(), wanted, static_cast<off_t>(content.size()));
        if (got < 0 && errno == ESPIPE)
            got = read(fd, chunk.data(), wanted);
        if (check(got, "read") == 0)
            break;
        content.append(chunk.data(), static_cast<std::size_t>(got));
    }
    return content;
}

std::string read_file(const std::string& path, std::size_t limit) {
    // Non-blocking, so that a FIFO in a file's place cannot hold the master.
    const Fd fd(check(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), "read " + path));
    return read_file(fd.get(), limit);
}

std::string read_if_there(const std::string& path, std::size_t limit) {
    const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    try {
        return fd ? read_file(fd.get(), limit) : "";
    } catch (const std::system_error&) {
        return "";
    }
}

void write_all(int fd, std::string_view content, const std::string& what) {
    while (!content.empty()) {
        const auto written = check(write(fd, content.data(), content.size()), what);
        content.remove_prefix(static_cast<std::size_t>(written));
    }
}

void write_file(const std::string& path, std::string_view content, mode_t mode) {
    const auto temporary = path + ".new";
    const auto what = "write " + path;
    // In a directory such as /tmp, an existing file of this name could be another user's.
    unlink(temporary.c_str());
    const Fd fd(check(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), what));
    try {
        check(fchmod(fd.get(), mode), what);
        write_all(fd.get(), content, what);
        check(rename(temporary.c_str(), path.c_str()), what);
    } catch (const std::system_error&) {
        unlink(temporary.c_str());
        throw;
    }
}

Fd memory_file(std::string_view content) {
    const std::string what = "create a file in memory";
    Fd fd(check(memfd_create("drover", MFD_CLOEXEC), what));
    write_all(fd.get(), content, what);
    lseek(fd.get(), 0, SEEK_SET);
    return fd;
}

void make_directory(const std::string& path, mode_t mode) {
    if (std::error_code unreadable; path.empty() || fs::is_directory(path, unreadable))
        return;
    make_directory(fs::path(path).parent_path(), 0755);
    if (mkdir(path.c_str(), mode) == 0)
        check(chmod(path.c_str(), mode), "create " + path);
    else if (errno != EEXIST)
        check(-1, "create " + path);
}

std::vector<std::string> match_files(const std::string& base, const std::string& pattern) {
    std::string escaped;
    for (const char c : base) {
        if (std::string_view("*?[\\").find(c) != std::string_view::npos)
            escaped += '\\';
        escaped += c;
    }
    glob_t found{};
    const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
    glob((fs::path(escaped) / pattern).c_str(), 0, nullptr, &found);
    return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

std::optional<std::string> find_program(const std::string& name,
                                        const std::map<std::string, std::string>& env,
                                        const std::string& directory) {
    const char* inherited = std::getenv("PATH");
    std::string path = inherited ? inherited : "/usr/local/bin:/usr/bin:/bin";
    if (env.contains("PATH"))
        path = env.at("PATH");
    const bool is_bare_name = name.find('/') == std::string::npos;
    const auto places = is_bare_name ? split(path, ':') : std::vector<std::string>{""};
    for (const auto& place : places) {
        auto file = fs::path(directory) / place / name;
        if (std::error_code unreadable;
            fs::is_regular_file(file, unreadable) && access(file.c_str(), X_OK) == 0)
            return file;
    }
    return std::nullopt;
}

std::string resolve(const std::string& path) {
    std::error_code error;
    const auto real = fs::canonical(path, error);
    return error ? path : real.string();
}

} // namespace drover::os

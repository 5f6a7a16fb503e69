#include "os/paths/state_files.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "os/files.hpp"
#include "os/paths/path_walk.hpp"
#include "os/paths/path_writers.hpp"

namespace drover::master {
namespace {

void require_own(const os::TracedPath& traced, const std::string& what) {
    if (const auto stranger = traced.stranger(); stranger && geteuid() == 0)
        throw std::system_error(EPERM, std::generic_category(), what + ", since " + stranger->describe());
}

} // namespace

std::vector<std::string> unsafe_directories(const std::string& socket, const std::string& state_directory) {
    std::vector<std::string> problems;
    const auto examine = [&](const std::string& directory, const char* danger, const char* fix) {
        if (const auto stranger = directory.empty() ? std::nullopt : os::trace_path(directory).stranger())
            problems.push_back(
                fmt::format("{}, so another user could {}; {}", stranger->describe(), danger, fix));
    };
    examine(std::filesystem::path(socket).parent_path(), "replace the PHP files that every worker runs",
            "let only the master's user write there, or set `socket` to another place");
    examine(state_directory, "set the dashboard's token and pause any app",
            "let only the master's user write there, or move the files and set `state_directory`");
    return problems;
}

std::string read_state_file(const std::string& path) {
    const auto traced = os::trace_path(path);
    if (!traced.fd)
        return "";
    require_own(traced, "trust " + path);
    return os::read_file(os::path_of(traced.fd), 1 << 20);
}

void write_state_file(const std::string& path, std::string_view content, mode_t mode) {
    const auto directory = std::filesystem::path(path).parent_path();
    // Asked twice: until it exists, anyone may be able to create it.
    require_own(os::trace_path(directory), "write " + path);
    os::make_directory(directory, 0755);
    require_own(os::trace_path(directory), "write " + path);
    os::write_file(path, content, mode);
}

} // namespace drover::master

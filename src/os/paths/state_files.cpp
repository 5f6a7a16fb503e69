#include "os/paths/state_files.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "os/files.hpp"
#include "os/paths/path_walk.hpp"
#include "os/paths/path_writers.hpp"

namespace drover::os {
namespace {

void refuse_other_writers(const TracedPath& traced, const std::string& what) {
    if (const auto stranger = traced.untrusted_writer(); stranger && geteuid() == 0)
        throw std::system_error(EPERM, std::generic_category(), what + ", since " + stranger->describe());
}

} // namespace

StateFiles::StateFiles(std::string directory, std::string socket)
    : directory_(std::move(directory)), suffix_(std::move(socket)) {
    std::ranges::replace(suffix_, '/', '-');
}

std::string StateFiles::path_of(const std::string& kind, const std::string& extension) const {
    return directory_ + "/" + kind + suffix_ + extension;
}

std::vector<std::string> unsafe_directories(const std::string& socket, const std::string& state_directory) {
    std::vector<std::string> problems;
    const auto examine = [&](const std::string& directory, const char* danger, const char* fix) {
        if (directory.empty())
            return;
        if (const auto stranger = trace_path(directory).untrusted_writer())
            problems.push_back(
                fmt::format("{}, so another user could {}; {}", stranger->describe(), danger, fix));
    };
    examine(std::filesystem::path(socket).parent_path(), "replace the PHP files that every worker runs",
            "let only the master's user write there, or set `socket` to another place");
    examine(state_directory, "set the dashboard's token and pause any app",
            "let only the master's user write there, or move the files and set `state_directory`");
    return problems;
}

std::string read_state_file(const std::string& path, std::size_t limit) {
    const auto traced = trace_path(path);
    if (!traced.fd)
        return "";
    refuse_other_writers(traced, "trust " + path);
    return read_file(path_of(traced.fd), limit);
}

void prepare_state_file(const std::string& path) {
    const auto directory = std::filesystem::path(path).parent_path();
    // It is checked twice, because until it exists another user may be able to create it.
    refuse_other_writers(trace_path(directory), "write " + path);
    make_directory(directory, 0755);
    refuse_other_writers(trace_path(directory), "write " + path);
}

void write_state_file(const std::string& path, std::string_view content, mode_t mode) {
    prepare_state_file(path);
    write_file(path, content, mode);
}

} // namespace drover::os

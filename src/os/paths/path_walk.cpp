#include "os/paths/path_walk.hpp"

#include <array>
#include <climits>
#include <deque>
#include <filesystem>

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.hpp"

namespace drover::os {
namespace {

constexpr int link_limit = 40;

} // namespace

Fd walk_path(const std::string& path, const Step& step) {
    const auto what = "enter " + path;
    std::deque<std::string> names;
    const auto follow = [&](const std::string& target) {
        const auto parts = split(target, '/');
        names.insert(names.begin(), parts.begin(), parts.end());
        if (target.starts_with('/'))
            names.emplace_front("/");
    };
    follow(path);
    Fd here;
    std::filesystem::path reached;
    int links = 0;
    while (!names.empty()) {
        const std::string name = names.front();
        names.pop_front();
        if (name.empty() || name == ".")
            continue;
        const auto next_path = name == ".." ? reached.parent_path() : reached / name;
        Fd next = step(here.get(), name, next_path);
        struct stat info {};
        check(fstat(next.get(), &info), what);
        if (!S_ISLNK(info.st_mode)) {
            here = std::move(next);
            reached = next_path;
            continue;
        }
        ++links;
        if (links > link_limit)
            throw std::system_error(ELOOP, std::generic_category(), what);
        std::array<char, PATH_MAX> target{};
        check(readlinkat(next.get(), "", target.data(), target.size() - 1), what);
        follow(target.data());
    }
    return here;
}

Fd open_step(int directory, const std::string& name, const std::string& path) {
    return Fd(check(openat(directory, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC), "enter " + path));
}

std::string path_of(const Fd& fd) {
    return "/proc/self/fd/" + std::to_string(fd.get());
}

} // namespace drover::os

#include "os/guarded_directory.hpp"

#include <array>
#include <climits>
#include <deque>

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.hpp"

namespace drover::os {

GuardedDirectory::GuardedDirectory(const std::string& path) {
    constexpr int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
    const auto what = "enter " + path;
    std::deque<std::string> steps;
    const auto go_by = [&](const std::string& way) {
        const auto parts = split(way, '/');
        steps.insert(steps.begin(), parts.begin(), parts.end());
        if (way.starts_with('/'))
            fd_ = Fd(check(open("/", flags), what));
    };
    go_by(path);
    for (int links = 0; !steps.empty();) {
        const auto name = steps.front();
        steps.pop_front();
        if (name.empty())
            continue;
        Fd next = with([&](int here) {
            if (faccessat(here, name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) != 0 && errno == ENOENT)
                check(mkdirat(here, name.c_str(), 0755), "create " + path);
            return Fd(check(openat(here, name.c_str(), flags), what));
        });
        struct stat info {};
        check(fstat(next.get(), &info), what);
        if (!keeper_ && geteuid() == 0 && info.st_uid != 0)
            keeper_ = account_of(info.st_uid, info.st_gid);
        if (!S_ISLNK(info.st_mode)) {
            fd_ = std::move(next);
            continue;
        }
        if (++links > 40)
            throw std::system_error(ELOOP, std::generic_category(), what);
        std::array<char, PATH_MAX> target{};
        check(readlinkat(next.get(), "", target.data(), target.size() - 1), what);
        go_by(target.data());
    }
}

} // namespace drover::os

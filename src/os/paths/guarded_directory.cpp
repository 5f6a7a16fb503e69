#include "os/paths/guarded_directory.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "os/paths/path_walk.hpp"

namespace drover::os {
namespace {

void require_write_access(const std::vector<Account>& users, int directory, const std::string& what) {
    for (const Account& user : users) {
        const FileRightsOf rights(user);
        check(faccessat(directory, ".", W_OK, AT_EACCESS), what + " through a link of " + user.name);
    }
}

} // namespace

GuardedDirectory::GuardedDirectory(const std::string& path) {
    const auto what = "write to " + path;
    std::vector<Account> link_owners;
    fd_ = walk_path(path, [&](int here, const std::string& name, const std::string& its_path) {
        const bool is_missing = as_first_owner([&] {
            return faccessat(here, name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) != 0 &&
                   errno == ENOENT;
        });
        if (is_missing) {
            require_write_access(link_owners, here, what);
            as_first_owner([&] { return check(mkdirat(here, name.c_str(), 0755), "create " + path); });
        }
        Fd next = as_first_owner([&] { return open_step(here, name, its_path); });
        struct stat info {};
        check(fstat(next.get(), &info), what);
        if (geteuid() != 0 || info.st_uid == 0)
            return next;
        if (!first_owner_)
            first_owner_ = account_of(info.st_uid, info.st_gid);
        else if (S_ISLNK(info.st_mode) && info.st_uid != first_owner_->uid)
            link_owners.push_back(account_of(info.st_uid, info.st_gid));
        return next;
    });
    require_write_access(link_owners, fd_.get(), what);
}

} // namespace drover::os

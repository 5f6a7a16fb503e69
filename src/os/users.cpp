#include "os/users.hpp"

#include <charconv>

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace drover::os {
namespace {

Account from_entry(const passwd& entry) {
    Account account{entry.pw_name, entry.pw_uid, entry.pw_gid, {}, entry.pw_dir, entry.pw_shell};
    int count = 0;
    getgrouplist(account.name.c_str(), account.gid, nullptr, &count);
    account.groups.resize(static_cast<std::size_t>(count));
    getgrouplist(account.name.c_str(), account.gid, account.groups.data(), &count);
    return account;
}

/// The raw call changes this thread alone; libc's would interrupt every other one to change it too.
void set_groups(const std::vector<gid_t>& groups) {
    syscall(SYS_setgroups, groups.size(), groups.data());
}

} // namespace

std::optional<Account> find_account(const std::string& name) {
    const passwd* entry = getpwnam(name.c_str());
    uid_t uid = 0;
    if (const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), uid);
        !entry && error == std::errc() && end == name.data() + name.size())
        entry = getpwuid(uid);
    return entry ? std::optional(from_entry(*entry)) : std::nullopt;
}

Account account_of(uid_t uid, gid_t gid) {
    const passwd* entry = getpwuid(uid);
    return entry ? from_entry(*entry) : Account{std::to_string(uid), uid, gid, {gid}, "/", "/bin/sh"};
}

FileRightsOf::FileRightsOf(const Account& user) : switched_(geteuid() == 0 && user.uid != 0) {
    if (!switched_)
        return;
    own_groups_.resize(static_cast<std::size_t>(getgroups(0, nullptr)));
    if (getgroups(static_cast<int>(own_groups_.size()), own_groups_.data()) < 0)
        own_groups_.clear();
    set_groups(user.groups);
    setfsgid(user.gid);
    setfsuid(user.uid);
}

FileRightsOf::~FileRightsOf() {
    if (!switched_)
        return;
    setfsuid(0);
    setfsgid(getegid());
    set_groups(own_groups_);
}

} // namespace drover::os

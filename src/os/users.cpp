#include "os/users.hpp"

#include <cerrno>
#include <charconv>

#include <grp.h>
#include <pwd.h>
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

/// Calls one of the getpw*_r or getgr*_r functions, and converts what it finds. The log's thread looks up
/// users too, so the plain functions' shared storage will not do.
template <class Entry, class Key, class Convert>
auto look_up(int (*find)(Key, Entry*, char*, std::size_t, Entry**), Key key, Convert convert) {
    Entry entry{};
    Entry* found = nullptr;
    std::vector<char> storage(4096);
    while (find(key, &entry, storage.data(), storage.size(), &found) == ERANGE)
        storage.resize(2 * storage.size());
    return found ? std::optional(convert(entry)) : std::nullopt;
}

/// Raw system calls change only this thread's ids. libc's wrappers would interrupt and change every thread.
void act_as(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
    constexpr long unchanged = -1;
    syscall(SYS_setresuid, unchanged, 0, unchanged);
    syscall(SYS_setgroups, groups.size(), groups.data());
    syscall(SYS_setresgid, unchanged, gid, unchanged);
    syscall(SYS_setresuid, unchanged, uid, unchanged);
}

} // namespace

std::optional<Account> find_account(const std::string& name) {
    if (auto account = look_up(getpwnam_r, name.c_str(), from_entry))
        return account;
    uid_t uid = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), uid);
    if (error != std::errc() || end != name.data() + name.size())
        return std::nullopt;
    return look_up(getpwuid_r, uid, from_entry);
}

Account account_of(uid_t uid, gid_t gid) {
    return look_up(getpwuid_r, uid, from_entry)
        .value_or(Account{std::to_string(uid), uid, gid, {gid}, "/", "/bin/sh"});
}

std::string group_name(gid_t gid) {
    const auto name_of = [](const group& entry) { return std::string(entry.gr_name); };
    return look_up(getgrgid_r, gid, name_of).value_or(std::to_string(gid));
}

FileRightsOf::FileRightsOf(const Account& user)
    : switched_(geteuid() == 0 && user.uid != 0), own_gid_(getegid()) {
    if (!switched_)
        return;
    own_groups_.resize(static_cast<std::size_t>(getgroups(0, nullptr)));
    if (getgroups(static_cast<int>(own_groups_.size()), own_groups_.data()) < 0)
        own_groups_.clear();
    act_as(user.uid, user.gid, user.groups);
}

FileRightsOf::~FileRightsOf() {
    if (switched_)
        act_as(0, own_gid_, own_groups_);
}

} // namespace drover::os

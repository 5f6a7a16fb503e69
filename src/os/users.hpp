#pragma once

#include <optional>

#include "base/account.hpp"

namespace drover::os {

/// By name, or by a number that the user database knows.
std::optional<Account> find_account(const std::string& name);

/// Also for a uid with no entry, as in many containers: it then gets `gid` and no other group.
Account account_of(uid_t uid, gid_t gid);

std::string group_name(gid_t gid);

/// While this lives, this thread of a root master has only that user's rights to files. A server that it
/// connects to by a Unix socket sees that user too.
class FileRightsOf {
public:
    explicit FileRightsOf(const Account& user);
    ~FileRightsOf();
    FileRightsOf(const FileRightsOf&) = delete;
    FileRightsOf& operator=(const FileRightsOf&) = delete;

private:
    bool switched_;
    gid_t own_gid_;
    std::vector<gid_t> own_groups_;
};

} // namespace drover::os

#pragma once

#include <string>
#include <vector>

#include <sys/types.h>

namespace drover {

/// The user that an app's processes run as. Looked up when the file is read, never between fork and exec.
struct Account {
    std::string name;
    uid_t uid = 0;
    gid_t gid = 0;
    std::vector<gid_t> groups;
    std::string home;
    std::string shell;

    bool operator==(const Account&) const = default;
};

} // namespace drover

#include "config/app_user.hpp"

#include <cstring>

#include <fcntl.h>
#include <fmt/core.h>

#include "os/path_writers.hpp"
#include "os/users.hpp"

namespace drover::config {

PathOwner owner_of(const std::string& path) {
    const auto traced = os::trace_path(path);
    if (!traced.fd)
        return {std::nullopt, fmt::format("cannot open {}: {}", path, std::strerror(traced.error))};
    const os::Writer* owner = nullptr;
    const os::Writer* others = nullptr;
    for (const os::Writer& writer : traced.writers) {
        if (writer.kind != os::Writer::Kind::owner)
            others = writer.is_directory ? &writer : others;
        else if (!owner)
            owner = &writer;
        else if (writer.uid != owner->uid)
            return {std::nullopt, fmt::format("{}, but {}", owner->describe(), writer.describe())};
    }
    if (owner && owner->uid == traced.info.st_uid)
        return {os::account_of(owner->uid, traced.info.st_gid)};
    if (owner)
        return {os::account_of(owner->uid, owner->gid),
                fmt::format("root owns {}, but {}", path, owner->describe())};
    if (others)
        return {std::nullopt, fmt::format("root owns {}, but {}", path, others->describe())};
    return {os::account_of(0, 0)};
}

bool can_use_storage(const Account& user, const std::string& directory) {
    const os::FileRightsOf rights(user);
    return faccessat(AT_FDCWD, (directory + "/storage").c_str(), W_OK, AT_EACCESS) == 0 || errno == ENOENT;
}

} // namespace drover::config

#include "config/app_user.hpp"

#include <algorithm>
#include <cstring>

#include <fcntl.h>
#include <fmt/core.h>

#include "os/paths/path_writers.hpp"
#include "os/users.hpp"

namespace drover::config {

namespace {

std::vector<os::Writer> owners_among(std::vector<os::Writer> writers) {
    std::erase_if(writers, [](const auto& writer) { return writer.kind != os::Writer::Kind::owner; });
    return writers;
}

} // namespace

AppOwner owner_of_app(const std::string& directory) {
    const auto path = directory + "/artisan";
    const auto artisan = os::trace_path(path);
    if (!artisan.fd)
        return {std::nullopt, fmt::format("cannot open {}: {}", path, std::strerror(artisan.error))};
    auto owners = owners_among(artisan.writers);
    if (owners.empty()) {
        const auto writable = std::ranges::find(artisan.writers, true, &os::Writer::is_directory);
        if (writable != artisan.writers.end())
            return {std::nullopt, "root owns artisan, but " + writable->describe()};
        for (const char* written : {"/storage", "/bootstrap/cache"})
            std::ranges::copy(owners_among(os::trace_path(directory + written).writers),
                              std::back_inserter(owners));
    }
    if (owners.empty())
        return {os::account_of(0, 0)};
    const os::Writer& first = owners[0];
    const auto second = std::ranges::find_if(owners, [&](const auto& each) { return each.uid != first.uid; });
    if (second != owners.end())
        return {std::nullopt, fmt::format("{}, but {}", first.describe(), second->describe())};
    if (first.uid == artisan.info.st_uid)
        return {os::account_of(first.uid, artisan.info.st_gid)};
    return {os::account_of(first.uid, first.gid), "root owns artisan, but " + first.describe()};
}

std::string release_owner_error(const std::string& directory, const Account& user) {
    // A release without artisan fails to boot, with a plainer message.
    if (geteuid() != 0 || access((directory + "/artisan").c_str(), F_OK) != 0)
        return "";
    const auto [owner, reason] = owner_of_app(directory);
    if (owner && (owner->uid == 0 || owner->uid == user.uid))
        return "";
    return fmt::format("the app runs as {}, but {}; set `user`", user.name,
                       owner ? fmt::format("{} belongs to {}", directory, owner->name) : reason);
}

std::string privilege_warning(const Account& app_user, const Account& user,
                              const std::vector<std::string>& paths) {
    if (app_user.uid == 0 || app_user.uid == user.uid)
        return "";
    for (const auto& path : paths) {
        if (!path.starts_with('/') || path.starts_with("/dev/"))
            continue;
        if (const auto writer = os::trace_path(path).writable_by(app_user)) {
            return fmt::format("runs as {}, but {}, so the app's user could gain those rights through a file "
                               "that it loads from there; run it as {}",
                               user.name, writer->describe(), app_user.name);
        }
    }
    return "";
}

bool can_use_storage(const Account& user, const std::string& directory) {
    const os::FileRightsOf rights(user);
    return faccessat(AT_FDCWD, (directory + "/storage").c_str(), W_OK, AT_EACCESS) == 0 || errno == ENOENT;
}

} // namespace drover::config

#include "os/paths/path_writers.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "os/paths/path_walk.hpp"
#include "os/users.hpp"

namespace drover::os {
namespace {

using Kind = Writer::Kind;

/// Who else the entry's mode allows to write, besides its owner and root's group.
std::optional<Kind> shared_with(const Fd& entry, const struct stat& info) {
    const bool is_sticky = S_ISDIR(info.st_mode) && (info.st_mode & S_ISVTX) != 0;
    if (S_ISLNK(info.st_mode) || is_sticky || (info.st_mode & (S_IWGRP | S_IWOTH)) == 0)
        return std::nullopt;
    // Kubernetes mounts a ConfigMap read-only, with every bit set.
    if (struct statvfs mount{}; fstatvfs(entry.get(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0)
        return std::nullopt;
    if ((info.st_mode & S_IWOTH) != 0)
        return Kind::everyone;
    // With an ACL, the group's bits stand for every user and group that it names.
    if (getxattr(path_of(entry).c_str(), "system.posix_acl_access", nullptr, 0) > 0)
        return Kind::acl;
    return info.st_gid == 0 ? std::nullopt : std::optional(Kind::group);
}

} // namespace

bool Writer::includes(const Account& user) const {
    if (kind == Kind::owner)
        return user.uid == uid;
    return kind != Kind::group || user.gid == gid || std::ranges::count(user.groups, gid) > 0;
}

bool Writer::is_same_as(const Writer& other) const {
    if (kind != other.kind)
        return false;
    if (kind == Kind::owner)
        return uid == other.uid;
    return kind == Kind::group ? gid == other.gid : path == other.path;
}

std::string Writer::describe() const {
    switch (kind) {
    case Kind::owner:
        return fmt::format("{} belongs to {}", path, account_of(uid, gid).name);
    case Kind::group:
        return fmt::format("the group {} can write to {}", group_name(gid), path);
    case Kind::acl:
        return fmt::format("an ACL lets others write to {}", path);
    case Kind::everyone:
        break;
    }
    return fmt::format("every user can write to {}", path);
}

std::optional<Writer> TracedPath::untrusted_writer(const std::vector<Writer>& trusted) const {
    for (const Writer& writer : writers) {
        // Where each user has a group of their own, the usual umask lets that group write.
        const bool is_us = (writer.kind == Kind::owner && writer.uid == geteuid()) ||
                           (writer.kind == Kind::group && writer.gid == getegid());
        const auto is_writer = [&](const Writer& each) { return each.is_same_as(writer); };
        if (!is_us && std::ranges::none_of(trusted, is_writer))
            return writer;
    }
    return std::nullopt;
}

std::optional<Writer> TracedPath::writable_by(const Account& user) const {
    for (const Writer& writer : writers) {
        if (writer.includes(user))
            return writer;
    }
    return std::nullopt;
}

TracedPath trace_path(const std::string& path) {
    TracedPath traced;
    const auto step = [&](int directory, const std::string& name, const std::string& its_path) {
        Fd entry = open_step(directory, name, its_path);
        const auto& info = traced.info;
        check(fstat(entry.get(), &traced.info), "open");
        Writer writer{Kind::owner, its_path, info.st_uid, info.st_gid, S_ISDIR(info.st_mode)};
        if (info.st_uid != 0)
            traced.writers.push_back(writer);
        if (const auto kind = shared_with(entry, info)) {
            writer.kind = *kind;
            traced.writers.push_back(writer);
        }
        return entry;
    };
    try {
        traced.fd = walk_path(std::filesystem::absolute(path), step);
    } catch (const std::system_error& error) {
        traced.error = error.code().value();
    }
    return traced;
}

} // namespace drover::os

#include "config/keys/common_keys.hpp"

#include <filesystem>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "os/linking/static_build.hpp"
#include "os/users.hpp"

namespace drover::config {

static void refuse_user_outside_passwd(const Field& field, const std::string& name) {
    field.error(
        fmt::format("/etc/passwd has no user `{}`, and a static build of Drover cannot see users from LDAP "
                    "or another directory; create a local user, or build Drover from source",
                    name));
}

const std::vector<std::string>& log_keys() {
    static const std::vector<std::string> keys{"format", "file", "max_size", "keep"};
    return keys;
}

void check_name(const std::string& name, const Field& field) {
    if (name.empty() || name.size() > 64 || name[0] == '-' ||
        name.find_first_of("/ \t") != std::string::npos || printable(name) != name)
        field.error("a name must have 1 to 64 bytes of UTF-8, with no space or `/`, and must not start with "
                    "`-`; rename it");
}

void read_user(const Field& field, Account& into, const std::string& otherwise) {
    std::string name;
    if (!field.text(name))
        return;
    const auto account = os::find_account(name);
    if (account) {
        into = *account;
        check_user_lookup(field, into);
    } else if (!os::unavailable_directory_services("passwd").empty()) {
        refuse_user_outside_passwd(field, name);
    } else {
        const char* limit = os::is_static_build
                                ? " in /etc/passwd (a static build of Drover cannot see users from LDAP)"
                                : "";
        field.error(fmt::format("this host has no user `{}`{}; create it, or remove the key to run as {}",
                                name, limit, otherwise));
    }
}

void check_user_lookup(const Field& field, const Account& user) {
    if (os::is_static_build && !os::find_account(user.name)) {
        if (!os::unavailable_directory_services("passwd").empty())
            return refuse_user_outside_passwd(field, user.name);
        // In a container, a uid without an entry is usual.
        field.warn(fmt::format(
            "/etc/passwd has no user {}, and a static build of Drover looks nowhere else, so jobs "
            "will run with HOME=/; add an entry if they need a home or groups",
            user.name));
    }
    // Any other master passes on the groups that it has itself.
    const auto services = geteuid() == 0 ? os::unavailable_directory_services("group") : "";
    if (!services.empty())
        field.warn(fmt::format(
            "{} gets only the groups in /etc/group, because a static build of Drover cannot ask {}; "
            "if it needs others, build Drover from source",
            user.name, services));
}

void read_env(const Field& field, std::map<std::string, std::string>& into) {
    // Values may be secrets, so no message here quotes one.
    if (!field.expect_map("{APP_ENV: production}"))
        return;
    for (const auto& [name, value] : field.entries()) {
        if (name.empty() || name.find('=') != std::string::npos)
            field.error("a variable's name cannot be empty or hold `=`; write NAME: value");
        else if (value.node().kind == Node::Kind::list || value.node().kind == Node::Kind::map)
            value.error("expected text; put the value in quotes");
        else if (value.node().kind == Node::Kind::empty) // Laravel tells "null" from "", and YAML does not
            value.error(R"(has no value; put the value in quotes, as in "" or "null")");
        else
            into[name] = value.node().text;
    }
}

void read_log(const Field& field, LogFile& into, LogFormat* format) {
    if (!field.expect_map("{file: /var/log/drover.log}"))
        return;
    const Section section(field, log_keys(), {{"path", "did you mean `file`?"}});
    if (const auto* f = section.find("format"); f && !format)
        f->error("all logs share one format; set it in the top-level `log`");
    else if (std::size_t chosen = 0; f && f->choice(chosen, {"text", "json"}))
        *format = chosen == 0 ? LogFormat::text : LogFormat::json;
    const auto* file = section.find("file");
    if (std::error_code unreadable;
        file && file->path(into.path) && std::filesystem::is_directory(into.path, unreadable))
        file->error(fmt::format("{} is a directory; name a file in it", into.path));
    else if (file && into.path.starts_with("/dev/") && !into.path.starts_with("/dev/shm/"))
        file->error("expected a plain file; without `file`, the log goes to standard output");
    if (const auto* f = section.find("max_size"))
        f->size(into.max_size);
    if (const auto* f = section.find("keep"))
        f->integer(into.keep, 0, 1000);
    if (!file && (section.find("max_size") || section.find("keep")))
        field.warn("max_size and keep apply only to a log file; add `file`");
}

} // namespace drover::config

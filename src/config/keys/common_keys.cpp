#include "config/keys/common_keys.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "base/text.hpp"
#include "os/users.hpp"

namespace drover::config {

const std::vector<std::string>& log_keys() {
    static const std::vector<std::string> keys{"format", "file", "max_size", "keep"};
    return keys;
}

void check_name(const std::string& name, const Field& field) {
    if (name.empty() || name.size() > 64 || name[0] == '-' ||
        name.find_first_of("/ \t") != std::string::npos || printable(name) != name)
        field.error("a name has 1 to 64 bytes of UTF-8, no space or `/`, and no `-` in front; rename it");
}

void read_user(const Field& field, Account& into, const std::string& otherwise) {
    std::string name;
    if (!field.text(name))
        return;
    if (const auto account = os::find_account(name))
        into = *account;
    else
        field.error(fmt::format("this host has no user `{}`; create it, or remove the key to run as {}", name,
                                otherwise));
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
        f->error("all logs have one format; set it in the top-level `log`");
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
        field.warn("only a file is rotated; add `file`");
}

} // namespace drover::config

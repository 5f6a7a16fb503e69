#include "config/keys/program_reader.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "config/app_user.hpp"
#include "config/command_line.hpp"
#include "config/keys/common_keys.hpp"
#include "os/files.hpp"
#include "os/users.hpp"

namespace drover::config {
namespace {

constexpr std::size_t program_limit = 500;
/// An app's variables are copied into each of its programs, which the document's own limit does not see.
constexpr std::size_t program_env_limit = std::size_t{128} * 1024;
constexpr int number_limit = 1'000'000;

/// Only warnings: a deploy, or a program that starts earlier, may yet bring what is missing.
void look_for_files(const Section& section, const Invocation& invocation, const Launch* app) {
    const auto directory = std::filesystem::path(app ? app->directory : "/") / invocation.directory;
    const auto* written = section.find("directory");
    if (std::error_code unreadable; written && !std::filesystem::is_directory(directory, unreadable))
        return written->warn(fmt::format("there is no directory {}; create it", directory.string()));
    if (invocation.command.empty())
        return;
    const auto& program = invocation.command[0];
    if (program.find(instance_placeholder) != std::string::npos ||
        os::find_program(program, invocation.env, directory))
        return;
    const auto* command = section.find("command");
    if (program.find('=') != std::string::npos)
        command->error("the command is not run by a shell, so it cannot start with NAME=value; set the "
                       "variable under `env`");
    else if (command->node().written.empty())
        command->warn(
            fmt::format("cannot find the program `{}`; install it, or give its full path", program));
    else
        command->warn("cannot find the program; install it, or give its full path");
}

Invocation read_invocation(const Section& section, const Field& field, const Launch* app) {
    Invocation invocation;
    if (app)
        invocation = {.user = app->user, .env = app->env};
    else
        invocation = {.directory = "/", .user = os::account_of(geteuid(), getegid())};
    if (const auto* f = section.find("command"))
        read_command(*f, invocation.command);
    else
        field.error("has no `command`; add one, as in `command: php artisan reverb:start`");
    if (const auto* f = section.find("directory"))
        app ? f->text(invocation.directory) : f->path(invocation.directory);
    if (const auto* f = section.find("user"))
        read_user(*f, invocation.user, app ? "the app's user" : "the master's user");
    if (const auto* f = section.find("env"))
        read_env(*f, invocation.env);
    if (const auto* f = section.find("umask"))
        f->umask(invocation.umask);
    if (const auto* f = section.find("first_instance"))
        f->integer(invocation.first_instance, 0, number_limit);
    look_for_files(section, invocation, app);
    if (app) {
        auto paths = invocation.command;
        paths.push_back(std::filesystem::path(app->directory) / invocation.directory);
        if (const auto danger = privilege_warning(app->user, invocation.user, paths); !danger.empty())
            field.warn(danger);
    }
    return invocation;
}

void read_lifecycle(const Section& section, Program& program) {
    if (const auto* f = section.find("count"))
        f->integer(program.count, 0, instance_limit);
    if (const auto* f = section.find("order"))
        f->integer(program.order, -number_limit, number_limit);
    if (const auto* f = section.find("autostart"))
        f->boolean(program.autostart);
    std::size_t chosen = 0;
    if (const auto* f = section.find("restart"); f && f->choice(chosen, {"always", "on-failure", "never"}))
        program.restart = std::array{Restart::always, Restart::on_failure, Restart::never}.at(chosen);
    if (const auto* f = section.find("exit_codes")) {
        program.exit_codes.clear();
        for (const auto& item : f->items())
            item.integer(program.exit_codes.emplace_back(), 0, 255);
    }
    if (const auto* f = section.find("stop_signal"))
        f->signal(program.stop_signal);
    if (const auto* f = section.find("stop_group"))
        f->boolean(program.stop_group);
    if (const auto* f = section.find("stop_timeout"))
        f->duration(program.stop_timeout);
    else if (program.is_scheduler())
        program.stop_timeout = 0;
}

} // namespace

/// Arguments may be secrets, so no message here quotes one.
void read_command(const Field& field, std::vector<std::string>& into) {
    if (field.node().kind == Node::Kind::scalar) {
        auto line = split_command(field.node().text, Quoting::posix, field.node().inserted);
        if (line.unfinished)
            return field.error("ends inside quotes or in a backslash; close the quote, or write a list");
        if (line.shell_operator)
            return field.error(fmt::format(
                "the command is not run by a shell, so `{}` has no effect; quote it, or write sh -c '...'",
                line.shell_operator));
        into = std::move(line.words);
    } else if (field.node().kind == Node::Kind::list) {
        for (const auto& item : field.items()) {
            if (item.node().kind != Node::Kind::scalar)
                item.error("expected text for each word; put it in quotes");
            if (item.node().kind != Node::Kind::scalar || !item.node().fault.empty())
                return into.clear();
            into.push_back(item.node().text);
        }
    }
    if (into.empty() || into[0].empty()) {
        field.error("expected a command, as in `php artisan reverb:start`, or a list of its words");
        into.clear();
    }
}

const std::vector<std::string>& program_keys() {
    static const std::vector<std::string> keys{
        "command",    "count",       "first_instance", "directory",    "user",
        "env",        "umask",       "order",          "autostart",    "restart",
        "exit_codes", "stop_signal", "stop_group",     "stop_timeout", "restart_on_deploy"};
    return keys;
}

bool add_program(const std::string& name, const Field& field, const Launch* app, std::vector<Program>& into) {
    static const std::map<std::string, std::string> elsewhere{
        {"numprocs", "did you mean `count`?"},
        {"workers", "did you mean `count`?"},
        {"numprocs_start", "did you mean `first_instance`?"},
        {"environment", "did you mean `env`?"},
        {"priority", "did you mean `order`?"},
        {"autorestart", "did you mean `restart`?"},
        {"stopasgroup", "did you mean `stop_group`?"},
        {"stopwaitsecs", "did you mean `stop_timeout`?"},
        {"log", "it belongs to the app, or to the top level"}};
    if (into.size() == program_limit) {
        field.error(fmt::format("more than {} programs in one place; use `count` for copies", program_limit));
        return false;
    }
    check_name(name, field);
    auto& program = into.emplace_back(Program{.name = name, .restart_on_deploy = app != nullptr});
    if (field.node().kind == Node::Kind::scalar || field.node().kind == Node::Kind::list) {
        field.error("expected a map, as in {command: php artisan reverb:start}");
        return true;
    }
    const Section section(field, program_keys(), elsewhere);
    program.invocation = read_invocation(section, field, app);
    read_lifecycle(section, program);
    if (const auto* f = section.find("restart_on_deploy"); f && app)
        f->boolean(program.restart_on_deploy);
    else if (f)
        f->error("only an app's programs are restarted on a deploy; move the program under its app, or "
                 "remove the key");

    std::size_t size = 0;
    for (const auto& [variable, value] : program.invocation.env)
        size += variable.size() + value.size() + 2;
    if (size > program_env_limit)
        field.error("its variables hold more than 128 KiB; pass large values in a file");
    return size <= program_env_limit;
}

} // namespace drover::config

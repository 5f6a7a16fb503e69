#include "setup/doctor/scheduler_checks.hpp"

#include <algorithm>
#include <sstream>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "os/files.hpp"
#include "os/processes/child.hpp"
#include "os/users.hpp"

namespace drover::setup {
namespace {

constexpr std::size_t crontab_limit = 1 << 20;

bool is_scheduler_command(const std::string& command) {
    return command == "schedule:run" || command == "schedule:work";
}

/// Only root can read the files of users' crontabs.
std::string own_crontab() {
    os::Loop loop;
    os::Reaper reaper(loop, [] {});
    std::string text;
    const os::Child child(
        reaper, {.argv = {"crontab", "-l"}, .env = os::own_environment()},
        {.on_exit = [&](const os::Exit&) { loop.stop(); },
         .on_output = [&](std::string_view bytes) { text += bytes.substr(0, crontab_limit - text.size()); },
         .time_limit = 5});
    loop.run();
    return text;
}

/// Nothing for a line that starts no scheduler.
std::optional<std::string> app_directory_in(const std::string& line, const Crontab& crontab) {
    if (line.find("schedule:") == std::string::npos || trim(line).starts_with('#'))
        return std::nullopt;
    std::istringstream stream(line);
    const std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
    const std::size_t time_fields = words[0].starts_with('@') ? 1 : 5;
    const auto user = crontab.user.empty() && words.size() > time_fields ? words[time_fields] : crontab.user;
    const auto home = os::find_account(user).value_or(Account{.home = "/"}).home;
    auto command = words;
    for (auto& word : command) {
        for (const std::string_view mark : {"~/", "$HOME/", "${HOME}/"}) {
            if (word.starts_with(mark))
                word.replace(0, mark.size() - 1, home);
        }
    }
    const auto call = find_call_in_script(command, home);
    return call && is_scheduler_command(call->command) ? std::optional(call->app_directory) : std::nullopt;
}

} // namespace

std::vector<Crontab> read_crontabs() {
    std::vector<Crontab> crontabs;
    const auto add = [&](const char* pattern, bool is_named_after_user) {
        for (const std::filesystem::path path : os::match_files("/", pattern)) {
            const std::string name = path.filename();
            // Cron passes over the copies that editors and package managers leave.
            const bool is_copy = name.ends_with('~') || name.find(".dpkg-") != std::string::npos;
            if (std::error_code unreadable; !is_copy && std::filesystem::is_regular_file(path, unreadable))
                crontabs.push_back(
                    {path, os::read_if_there(path, crontab_limit), is_named_after_user ? name : ""});
        }
    };
    for (const char* pattern : {"/etc/crontab", "/etc/cron.d/*"})
        add(pattern, false);
    for (const char* pattern : {"/var/spool/cron/crontabs/*", "/var/spool/cron/*", "/etc/crontabs/*"})
        add(pattern, true);
    if (geteuid() != 0 && os::find_program("crontab", {}, "/"))
        crontabs.push_back({"crontab -l", own_crontab(), os::account_of(geteuid(), getegid()).name});
    return crontabs;
}

std::vector<std::string> cron_entries(const std::string& directory, const std::vector<Crontab>& crontabs) {
    const auto current = os::resolve(directory);
    std::vector<std::string> entries;
    for (const Crontab& crontab : crontabs) {
        const auto lines = split(crontab.text, '\n');
        for (std::size_t i = 0; i < lines.size(); ++i) {
            const auto its_directory = app_directory_in(lines[i], crontab);
            if (its_directory && is_release_of(os::resolve(*its_directory), current))
                entries.push_back(fmt::format("{}:{}", crontab.name, i + 1));
        }
    }
    return entries;
}

std::vector<Finding> check_scheduler(const config::App& app, const std::vector<ProgramCall>& programs,
                                     const std::vector<std::string>& in_cron,
                                     const std::vector<ForeignCommand>& foreign) {
    std::vector<std::string> as_programs;
    for (const auto& call : programs) {
        if (call.certain && is_scheduler_command(call.command))
            as_programs.push_back("the program " + call.program);
    }
    std::vector<std::string> others;
    others.reserve(in_cron.size());
    for (const auto& entry : in_cron)
        others.push_back(fmt::format("cron ({})", entry));
    std::vector<Finding> findings;
    if (app.schedule.enabled) {
        others.insert(others.end(), as_programs.begin(), as_programs.end());
        for (const auto& process : foreign) {
            if (is_scheduler_command(process.command) &&
                (in_cron.empty() || process.command == "schedule:work"))
                others.push_back(
                    fmt::format("{} (pid {}, under {})", process.command, process.pid, process.parent));
        }
    } else if (as_programs.empty()) {
        return findings;
    } else {
        findings.push_back({"schedule-program", Severity::note, as_programs[0] + " runs the scheduler",
                            "it uses memory between runs, a killed task keeps its overlap mutex, and no task "
                            "is listed or raises an alert",
                            "set `schedule: true` for the app, and remove the program", app.name});
    }
    if (!others.empty())
        findings.push_back({"schedule-twice", Severity::warning,
                            "Drover runs the scheduler, and so does " + join(others, ", "),
                            "each task runs twice, unless it has onOneServer()", "remove one of the two",
                            app.name});
    return findings;
}

} // namespace drover::setup

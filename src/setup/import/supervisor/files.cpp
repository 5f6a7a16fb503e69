#include "setup/import/supervisor/files.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <sys/utsname.h>

#include "base/text.hpp"
#include "config/command_line.hpp"
#include "config/keys/program_reader.hpp"
#include "config/values.hpp"
#include "config/yaml/document.hpp"
#include "os/files.hpp"
#include "os/paths/path_writers.hpp"
#include "setup/import/supervisor/ini.hpp"
#include "setup/import/supervisor/section_reader.hpp"
#include "setup/import/worker_command.hpp"

namespace drover::setup {
namespace {

constexpr std::size_t file_limit = 1'000;
constexpr std::size_t imported_program_limit = 2'000;

/// Why a key of a program is left out; nothing if Drover does the same without it.
std::string reason_to_omit(const std::string& key, const std::string& value) {
    if (key == "startsecs" || key == "startretries")
        return "startsecs and startretries are left out: Drover retries for ever, with back-off";
    if (key == "process_name")
        return "process_name is left out: processes go by their pool's or program's name";
    if (key == "killasgroup")
        return config::parse_boolean(value) == true
                   ? ""
                   : "killasgroup is left out: a kill always takes the subprocesses too";
    if (key == "redirect_stderr")
        return config::parse_boolean(value) == true
                   ? ""
                   : "redirect_stderr is left out: both streams go to Drover's log";
    if ((key == "stdout_logfile" || key == "stderr_logfile") &&
        (value == "/dev/stdout" || value == "/dev/stderr"))
        return "";
    if (key.starts_with("stdout_") || key.starts_with("stderr_"))
        return "the stdout_* and stderr_* keys are left out: output goes to Drover's log; for files, set "
               "`log`";
    if (key == "serverurl")
        return "serverurl is left out: Drover has no XML-RPC interface";
    return fmt::format("`{}` is left out: Supervisor ignores it too", key.substr(0, 60));
}

Variables read_options(SectionReader& settings) {
    Variables options{
        {"autostart", settings.boolean("autostart")},
        {"autorestart", settings.boolean("autorestart", "unexpected")},
        {"stopasgroup", settings.boolean("stopasgroup")},
        {"stopwaitsecs", settings.number("stopwaitsecs", "", 0, 365L * 86400)},
        {"umask",
         settings.checked("umask", "", "an octal mask such as 022",
                          [](const std::string& value) { return config::parse_umask(value) ? value : ""; })},
        {"stopsignal",
         settings.checked("stopsignal", "", "a signal such as TERM",
                          [](const std::string& value) { return config::parse_signal(value) ? value : ""; })},
        {"exitcodes",
         settings.checked("exitcodes", "", "exit codes such as 0,2", [](const std::string& value) {
             const auto is_code = [](const std::string& part) {
                 const long code = config::parse_integer(part).value_or(-1);
                 return code >= 0 && code <= 255;
             };
             return std::ranges::all_of(split(value, ','), is_code) ? value : "";
         })}};
    std::erase_if(options, [](const auto& option) { return option.second.empty(); });
    return options;
}

class FileReader {
public:
    explicit FileReader(Draft& draft) : draft_(draft) {
        utsname host{};
        uname(&host);
        names_["host_node_name"] = host.nodename;
    }

    /// As in Supervisor, includes go one level deep.
    void add(const std::string& file) {
        const auto include = parse(file);
        if (!include.values.contains("files"))
            return;
        auto patterns = SectionReader(include, names_).text("files");
        std::ranges::replace_if(
            patterns, [](char c) { return c == '\n' || c == '\t'; }, ' ');
        for (const auto& pattern : split(patterns, ' ')) {
            if (pattern.empty())
                continue;
            const auto matches = os::match_files(directory_of(file), pattern);
            if (matches.empty())
                draft_.note("[include]",
                            fmt::format("no file matches {}; if one should, pass it on the command line",
                                        unmarked(pattern)));
            for (const auto& match : matches) {
                const auto nested_include = parse(match);
                if (!nested_include.values.empty())
                    draft_.note(match, "its own [include] is not followed, as in Supervisor");
            }
        }
    }

    std::vector<SupervisorProgram> finish() {
        const auto defaults = take("DEFAULT");
        for (auto& section : sections_)
            section.values.insert(defaults.values.begin(), defaults.values.end());
        read_daemon(take("supervisord"));
        for (const auto& section : sections_) {
            if (section.name.starts_with("group:"))
                read_group(section);
        }
        for (const auto& section : sections_) {
            const auto kind = section.name.substr(0, section.name.find(':'));
            const auto subject = fmt::format("[{}]", section.name);
            if (section.name.starts_with("program:"))
                read_program(section);
            else if (kind == "eventlistener" || kind == "fcgi-program")
                draft_.note(subject, "left out: it needs Supervisor's events or its FastCGI socket");
            else if (kind == "supervisorctl" || kind == "rpcinterface" || kind.ends_with("_http_server"))
                draft_.note(subject, "left out: Drover has a control socket of its own");
            else if (kind != "group")
                draft_.note(subject, "left out: Supervisor ignores it too; a program's section is "
                                     "[program:NAME], in lower case");
        }
        return std::move(found_);
    }

private:
    /// Returns the file's [include].
    IniSection parse(const std::string& file) {
        const bool is_new = seen_.insert(os::resolve(file)).second;
        if (!is_new)
            return {};
        if (seen_.size() > file_limit)
            throw InputError(fmt::format("more than {} files; import fewer at once", file_limit));
        std::string text;
        try {
            text = os::read_file(file, config::file_size_limit + 1);
        } catch (const std::system_error& error) {
            throw InputError(fmt::format("{}: cannot be read: {}", file, error.code().message()));
        }
        if (text.size() > config::file_size_limit)
            throw InputError(file + ": larger than 1 MiB; split it");
        if (const auto stranger = os::trace_path(file).untrusted_writer(); stranger && geteuid() == 0)
            draft_.note(file,
                        stranger->describe() + ", so check each `user` and `command` before root runs them");
        parse_ini(text, file, sections_);
        return take("include");
    }

    IniSection take(const std::string& name) {
        const auto found = std::ranges::find(sections_, name, &IniSection::name);
        if (found == sections_.end())
            return {};
        auto section = std::move(*found);
        sections_.erase(found);
        return section;
    }

    /// Later values can refer to these variables.
    Variables read_environment(SectionReader& settings, const std::string& subject) {
        bool lossy = false;
        auto env = settings.read("environment", "",
                                 [&](const std::string& text) { return parse_environment(text, lossy); });
        if (lossy)
            draft_.note(
                subject,
                "Supervisor skips a part of `environment` that lacks quotes, and so does this; check `env`");
        for (const auto& [name, value] : env)
            settings.names["ENV_" + name] = value;
        return env;
    }

    void read_daemon(const IniSection& section) {
        SectionReader settings(section, names_);
        daemon_.user = settings.text("user");
        daemon_.directory = settings.text("directory");
        if (const auto options = read_options(settings); options.contains("umask"))
            daemon_.options["umask"] = options.at("umask");
        daemon_.env = read_environment(settings, "[supervisord]");
        names_ = settings.names;
        std::vector<std::string> keys;
        for (const auto& [key, value] : settings.unread())
            keys.push_back(key);
        if (!keys.empty())
            draft_.note("[supervisord]",
                        "the settings of the daemon itself are left out: " + join(keys, ", "));
    }

    long read_priority(SectionReader& settings, const std::string& subject) {
        const auto unset = std::to_string(SupervisorPriority::unset);
        const auto priority =
            config::parse_integer(settings.number("priority", unset, -1'000'000'000, 1'000'000'000));
        if (!priority)
            draft_.note(subject, "a priority from a variable is left out; set `order`");
        return priority.value_or(SupervisorPriority::unset);
    }

    void read_group(const IniSection& section) {
        SectionReader settings(section, names_);
        const auto subject = fmt::format("[{}]", section.name);
        const long priority = read_priority(settings, subject);
        for (const auto& written : split(settings.text("programs"), ',')) {
            const std::string member(trim(written));
            const auto is_member = [&](const IniSection& each) {
                return each.name == "program:" + member || each.name == "fcgi-program:" + member;
            };
            if (!member.empty() && std::ranges::none_of(sections_, is_member))
                throw InputError(
                    fmt::format("{}: the group lists `{}`, which no file defines; name that file too",
                                section.place, unmarked(member)));
            groups_[member] = {section.name.substr(section.name.find(':') + 1), priority};
        }
        draft_.note(subject, "Drover has no groups; the members go by their own names");
    }

    /// `number` is the process's own, or the mark that stands for any.
    SupervisorProgram read_process(SectionReader& settings, SupervisorProgram process,
                                   const std::string& number) {
        const auto before = settings.names;
        settings.names["process_num"] = number;
        for (const auto& [name, value] : read_environment(settings, process.section))
            process.env[name] = value;
        process.directory = settings.text("directory", daemon_.directory);
        process.command = settings.text("command");
        settings.names = before;
        auto line = config::split_command(process.command, config::Quoting::python);
        process.words = line.unfinished ? std::vector<std::string>() : std::move(line.words);
        return process;
    }

    /// Whether its processes differ in a way that `{instance}` cannot express. That placeholder is never
    /// padded, and works only in a program's command and env, so not in a pool.
    static bool differs_by_number(const SupervisorProgram& process) {
        auto text = process.command + process.directory;
        for (const auto& [name, value] : process.env)
            text += name + value;
        return text.find(padded_instance_mark) != std::string::npos ||
               process.directory.find(instance_mark) != std::string::npos ||
               (text.find(instance_mark) != std::string::npos && runs_worker(process.words));
    }

    void read_program(const IniSection& section) {
        SupervisorProgram base = daemon_;
        const std::string name(trim(section.name.substr(section.name.find(':') + 1)));
        base.name = name;
        base.section = name;
        if (!section.values.contains("command"))
            throw InputError(fmt::format("{}: [{}] has no command; add one", section.place, section.name));
        const auto group = groups_.find(name);
        SectionReader settings(section, names_);
        settings.names["program_name"] = name;
        settings.names["group_name"] = group == groups_.end() ? name : group->second.name;
        base.priority.own = read_priority(settings, name);
        base.priority.group = group == groups_.end() ? base.priority.own : group->second.priority;
        base.count = settings.number("numprocs", "1", 0, config::instance_limit);
        settings.names["numprocs"] = base.count;
        base.first = settings.number("numprocs_start", "0", 0, 1'000'000);
        base.user = settings.checked("user", daemon_.user, "a user's name", [](const std::string& value) {
            return value.find('\n') == std::string::npos ? value : "";
        });
        base.options = read_options(settings);
        base.options.insert(daemon_.options.begin(), daemon_.options.end());

        const auto any = read_process(settings, base, {instance_mark});
        if (any.words.empty() || any.words[0].empty())
            return draft_.note(
                name,
                "left out: its command is empty or ends inside quotes, so Supervisor cannot start it either; "
                "a `;` or `#` after a space starts a comment, even in quotes");
        for (const auto& [key, value] : settings.unread()) {
            if (const auto reason = reason_to_omit(key, value); !reason.empty())
                draft_.note(name, reason);
        }
        const long count = config::parse_integer(base.count).value_or(-1);
        const long first = config::parse_integer(base.first).value_or(-1);
        if (!differs_by_number(any)) {
            found_.push_back(any);
        } else if (count < 0 || first < 0) {
            draft_.note(
                name, "its processes differ by number, and their count is a variable; check each {instance}, "
                      "which is never padded and stands only in a program's command and env");
            found_.push_back(any);
        } else {
            if (count > 1)
                draft_.note(name, "its processes differ in a way that {instance} cannot express, so each "
                                  "becomes its own entry");
            base.count = count == 0 ? "0" : "1";
            base.first = "0";
            for (long number = first; number < first + std::max(count, 1L); ++number) {
                base.name = count > 1 ? fmt::format("{}-{}", name, number) : name;
                found_.push_back(read_process(settings, base, std::to_string(number)));
            }
        }
        if (found_.size() > imported_program_limit)
            throw InputError(fmt::format("more than {} programs in all; import fewer files at once",
                                         imported_program_limit));
    }

    struct Group {
        std::string name;
        long priority = 0;
    };

    Draft& draft_;
    std::set<std::string> seen_;
    std::vector<IniSection> sections_;
    Variables names_;
    SupervisorProgram daemon_;            ///< What programs inherit from supervisord.
    std::map<std::string, Group> groups_; ///< By the name of each member.
    std::vector<SupervisorProgram> found_;
};

} // namespace

std::vector<SupervisorProgram> read_supervisor_files(const std::vector<std::string>& files, Draft& draft) {
    FileReader reader(draft);
    for (const auto& file : files)
        reader.add(file);
    return reader.finish();
}

} // namespace drover::setup

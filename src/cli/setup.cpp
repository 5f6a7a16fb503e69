// The commands for moving to Drover: init, import, doctor and systemd-unit.

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "os/files.hpp"
#include "os/paths/path_writers.hpp"
#include "setup/doctor/doctor.hpp"
#include "setup/import/horizon.hpp"
#include "setup/import/supervisor/importer.hpp"
#include "setup/init.hpp"
#include "setup/systemd_unit.hpp"

namespace drover::cli {
namespace {

/// The file goes to standard output, whole or not at all, and the notes to standard error.
int print_draft(const std::function<setup::Draft()>& make) {
    try {
        const setup::Draft draft = make();
        os::write_all(STDOUT_FILENO, draft.yaml(), "write the file");
        for (const auto& note : draft.notes())
            report({control::failed, "note: " + note});
        return control::done;
    } catch (const setup::InputError& error) {
        return report({control::bad_usage, error.what()});
    }
}

/// Without `.` and `..`, unless to drop them would lead past a link to another file.
std::string tidy_path(const std::filesystem::path& path) {
    const auto absolute = std::filesystem::absolute(path);
    const auto normal = absolute.lexically_normal();
    return os::resolve(normal) == os::resolve(absolute) ? normal
                                                        : std::filesystem::weakly_canonical(absolute);
}

} // namespace

int init(const Invocation& invocation) {
    return print_draft(
        [&] { return setup::first_file(invocation.text("DIR", "."), invocation.text("--php", "php")); });
}

int import_without_source(const Invocation& /*invocation*/) {
    return report({control::bad_usage, "use `import supervisor FILE...` or `import horizon DIR`"});
}

int import_supervisor(const Invocation& invocation) {
    return print_draft([&] { return setup::import_supervisor(invocation.list("FILE")); });
}

int import_horizon(const Invocation& invocation) {
    return print_draft([&] {
        return setup::import_horizon(invocation.text("DIR", "."), invocation.text("--php", "php"),
                                     invocation.text("--env"));
    });
}

int doctor(const Invocation& invocation) {
    const auto app = invocation.text("APP");
    const auto config = load_or_report(find_file(invocation), std::filesystem::current_path(), false);
    if (!config)
        return control::bad_usage;
    std::vector<std::string> names;
    for (const auto& each : config->apps) {
        names.push_back(each.name);
        if ((app.empty() || each.name == app) && geteuid() != 0 && geteuid() != each.launch.user.uid)
            return report(
                {control::failed, fmt::format("only root or {} can boot {}; use sudo, or name another app",
                                              each.launch.user.name, each.name)});
    }
    if (!app.empty() && std::ranges::count(names, app) == 0)
        return report({control::bad_usage, fmt::format("no app is named `{}`; known apps: {}", app,
                                                       names.empty() ? "none" : join(names, ", "))});
    const auto findings = setup::examine(*config, app);
    report({control::done, invocation.has("--json") ? setup::findings_as_json(findings)
                                                    : setup::findings_as_text(findings)});
    const bool has_error =
        std::ranges::count(findings, setup::Severity::error, &setup::Finding::severity) > 0;
    return has_error ? control::failed : control::done;
}

int print_systemd_unit(const Invocation& invocation) {
    const bool is_per_user = invocation.has("--per-user");
    if (is_per_user && invocation.has("--config"))
        return report(
            {control::bad_usage,
             "drover@USER.service reads /etc/drover/USER.yaml, so --per-user does not go with --config"});
    const auto binary = tidy_path(invocation.own_binary());
    try {
        const auto file = invocation.text("--config");
        const auto unit =
            is_per_user ? setup::per_user_unit(binary)
                        : setup::system_unit(binary, file.empty() ? config::system_file : tidy_path(file));
        os::write_all(STDOUT_FILENO, unit, "write the unit");
    } catch (const setup::InputError& error) {
        return report({control::bad_usage, error.what()});
    }
    const auto writers = os::trace_path(binary).writers;
    if (!writers.empty())
        report(
            {control::failed,
             fmt::format("warning: {}, so others than root could replace the binary that this unit starts; "
                         "install it as /usr/local/bin/drover, and print the unit with that",
                         writers[0].describe())});
    return control::done;
}

} // namespace drover::cli

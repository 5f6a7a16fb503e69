// The commands for moving to Drover: init, import and doctor.

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "os/files.hpp"
#include "setup/doctor/doctor.hpp"
#include "setup/import/horizon.hpp"
#include "setup/import/supervisor/importer.hpp"
#include "setup/init.hpp"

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

} // namespace

int init(const Invocation& invocation) {
    return print_draft(
        [&] { return setup::first_file(invocation.text("DIR", "."), invocation.text("--php", "php")); });
}

int import_without_source(const Invocation& /*invocation*/) {
    return report({control::bad_usage, "say `import supervisor FILE...` or `import horizon DIR`"});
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
        return report({control::bad_usage, fmt::format("no app is named `{}`; there is {}", app,
                                                       names.empty() ? "none" : join(names, ", "))});
    const auto findings = setup::examine(*config, app);
    report({control::done, invocation.has("--json") ? setup::findings_as_json(findings)
                                                    : setup::findings_as_text(findings)});
    const bool has_error =
        std::ranges::count(findings, setup::Severity::error, &setup::Finding::severity) > 0;
    return has_error ? control::failed : control::done;
}

} // namespace drover::cli

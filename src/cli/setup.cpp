#include "cli/setup.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "os/files.hpp"
#include "setup/doctor/doctor.hpp"
#include "setup/import/horizon.hpp"
#include "setup/import/supervisor.hpp"
#include "setup/init.hpp"

namespace drover::cli {
namespace {

struct SetupArguments {
    std::vector<std::string> files;
    std::string directory = ".";
    std::string php = "php";
    std::string environment;
    std::string app;
    bool as_json = false;
};

/// The file goes to standard output, whole or not at all, and the notes to standard error.
template <class Make>
int print_draft(Make make) {
    try {
        const setup::Draft draft = make();
        os::write_all(STDOUT_FILENO, draft.yaml(), "write the file");
        for (const auto& note : draft.notes())
            report({control::failed, "note: " + note});
        return control::done;
    } catch (const setup::Refusal& refusal) {
        return report({control::bad_usage, refusal.what()});
    }
}

int doctor(const Options& options, const std::string& app, bool as_json) {
    const auto config = load_or_report(find_file(options), std::filesystem::current_path(), false);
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
    report({control::done, as_json ? setup::findings_as_json(findings) : setup::findings_as_text(findings)});
    return std::ranges::count(findings, setup::Severity::error, &setup::Finding::severity) > 0
               ? control::failed
               : control::done;
}

} // namespace

std::function<std::optional<int>()> add_setup_commands(CLI::App& drover, const Options& options) {
    const auto given = std::make_shared<SetupArguments>();
    auto* init = drover.add_subcommand("init", "Look at an app, and print a first file for it");
    auto* import = drover.add_subcommand("import", "Print a file that does what Supervisor or Horizon did");
    auto* supervisor = import->add_subcommand("supervisor", "From Supervisor's files");
    supervisor->add_option("FILE", given->files, "supervisord.conf, or the files that hold programs")
        ->type_name("")
        ->required();
    auto* horizon = import->add_subcommand("horizon", "From an app's config/horizon.php");
    horizon->add_option("--env", given->environment, "One of Horizon's environments; by default, the app's")
        ->type_name("NAME");
    for (auto* command : {init, horizon}) {
        command->add_option("DIR", given->directory, "The app's directory; by default, this one")
            ->type_name("");
        command->add_option("--php", given->php, "The PHP that runs the app")->type_name("PROGRAM");
    }
    auto* examine = drover.add_subcommand("doctor", "Check the apps and this host for production");
    examine->add_option("APP", given->app, "Only this app")->type_name("");
    examine->add_flag("--json", given->as_json, "As JSON");

    return [=, &options]() -> std::optional<int> {
        if (init->parsed())
            return print_draft([&] { return setup::first_file(given->directory, given->php); });
        if (supervisor->parsed())
            return print_draft([&] { return setup::import_supervisor(given->files); });
        if (horizon->parsed())
            return print_draft(
                [&] { return setup::import_horizon(given->directory, given->php, given->environment); });
        if (import->parsed())
            return report({control::bad_usage, "say `import supervisor FILE...` or `import horizon DIR`"});
        if (examine->parsed())
            return doctor(options, given->app, given->as_json);
        return std::nullopt;
    };
}

} // namespace drover::cli

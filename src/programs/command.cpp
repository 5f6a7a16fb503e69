#include "programs/command.hpp"

#include <filesystem>

#include "config/environment.hpp"

namespace drover::programs {
namespace {

std::string with_instance(std::string text, int number) {
    const std::string_view mark = config::instance_placeholder;
    for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark, at))
        text.replace(at, mark.size(), std::to_string(number));
    return text;
}

} // namespace

os::Command command_of(const config::Program& program, int instance, const config::Launch* app,
                       const std::string& token) {
    const auto& invocation = program.invocation;
    const int number = invocation.first_instance + instance;
    config::Launch launch{std::filesystem::path(app ? app->directory : "/") / invocation.directory,
                          invocation.user};
    if (launch.directory.size() > 1 && launch.directory.ends_with('/'))
        launch.directory.pop_back();
    launch.withheld = invocation.withheld;
    for (const auto& [name, value] : invocation.env)
        launch.env[name] = with_instance(value, number);
    os::Command command{.env = config::environment_for(launch, token),
                        .directory = launch.directory,
                        .user = &invocation.user,
                        .umask = invocation.umask,
                        .orphan_signal = program.stop_signal};
    for (const auto& word : invocation.command) {
        if (app && command.argv.empty() && word == "php")
            command.argv = app->php;
        else
            command.argv.push_back(with_instance(word, number));
    }
    return command;
}

} // namespace drover::programs

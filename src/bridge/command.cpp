#include "bridge/command.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/environment.hpp"

namespace drover::bridge {

namespace {

os::Command php_command(const config::Launch& launch, const std::string& script, const std::string& token,
                        std::vector<const char*> settings, const std::vector<std::string>& arguments) {
    os::Command command{launch.php, config::environment_for(launch, token), launch.directory, &launch.user,
                        script};
    // With the master gone its pipe has no reader, and a job's next echo would otherwise end PHP.
    settings.push_back("ignore_user_abort=1");
    // The host's settings for php-fpm would serve old code, or load the app ahead of the bridge.
    settings.insert(settings.end(), {"opcache.preload=", "opcache.file_cache=", "opcache.file_cache_only=0"});
    for (const char* setting : settings)
        command.argv.insert(command.argv.end(), {"-d", setting});
    command.argv.push_back(script);
    command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
    return command;
}

} // namespace

std::vector<std::string> worker_arguments(const config::Pool& pool) {
    const auto& work = pool.work;
    std::vector<std::string> arguments{fmt::format("sleep={}", work.sleep),
                                       fmt::format("rest={}", work.rest),
                                       fmt::format("max_crashes={}", work.max_crashes),
                                       fmt::format("nice={}", work.nice),
                                       fmt::format("force={:d}", work.force),
                                       fmt::format("reclaim_memory={:d}", work.reclaim_memory),
                                       fmt::format("memory={}", pool.memory),
                                       fmt::format("max_jobs={}", pool.max_jobs),
                                       fmt::format("max_time={}", pool.max_time),
                                       "queue:work"};
    if (!work.connection.empty())
        arguments.push_back(work.connection);
    // Only for Laravel's banner and events: what a worker pops comes with its admission.
    std::vector<std::string> queues;
    for (std::size_t i = 0; i < pool.queues.size() && i < 20; ++i)
        queues.push_back(pool.queues[i].name);
    if (!queues.empty())
        arguments.push_back("--queue=" + join(queues, ","));
    // The gate does the sleeping, so that the master can wake it, and checks memory. So Laravel's own sleep
    // and memory limit are set out of the way.
    arguments.insert(arguments.end(),
                     {fmt::format("--timeout={:.0f}", work.timeout), fmt::format("--tries={}", work.tries),
                      "--backoff=" + work.backoff, "--sleep=0.000001", "--memory=1000000000"});
    arguments.insert(arguments.end(), work.args.begin(), work.args.end());
    return arguments;
}

std::vector<std::string> environment_option(const config::Pool& pool) {
    const auto& args = pool.work.args;
    const auto env = std::ranges::find_if(args, [](const auto& arg) { return arg.starts_with("--env"); });
    if (env == args.end())
        return {};
    return {env, *env == "--env" && env + 1 != args.end() ? env + 2 : env + 1};
}

std::vector<std::string> environment_option(const policy::App& app) {
    std::vector<std::string> last;
    for (const auto& [name, pool] : app.pools) {
        if (auto option = environment_option(pool.config); !option.empty())
            last = std::move(option);
    }
    return last;
}

std::vector<std::string> common_environment_option(const policy::App& app) {
    auto option = environment_option(app);
    const auto has_it = [&](const auto& entry) { return environment_option(entry.second.config) == option; };
    if (!std::ranges::all_of(app.pools, has_it))
        option.clear();
    return option;
}

os::Command worker_command(const config::Launch& launch, const std::string& script, const std::string& token,
                           const std::vector<std::string>& arguments) {
    return php_command(launch, script, token, {}, arguments);
}

os::Command helper_command(const config::Launch& launch, const std::string& script, const std::string& token,
                           const Helper& helper) {
    std::vector<std::string> arguments{helper.mode, helper.title};
    arguments.insert(arguments.end(), helper.arguments.begin(), helper.arguments.end());
    return php_command(launch, script, token, {}, arguments);
}

os::Command light_probe_command(const config::Launch& launch, const std::string& script,
                                const std::string& token, const std::string& title,
                                const std::string& extension_directory) {
    const auto own_script = std::filesystem::path(script).replace_filename("light-probe.php").string();
    os::Command command{launch.php, config::environment_for(launch, token), launch.directory, &launch.user,
                        own_script};
    // Without php.ini no extension is loaded, and the script loads those that it needs.
    command.argv.insert(command.argv.end(),
                        {"-n", "-d", "extension_dir=" + extension_directory, own_script, title});
    return command;
}

os::Command template_command(const config::Launch& launch, const std::string& script,
                             const std::string& token, const std::string& app) {
    // The title must not match a search for `queue:work`.
    const auto title = "drover: template of " + app;
    // Opcache tells versions of a file apart by whole seconds. The protection counts from the template's
    // start, so a file that is written later, such as a compiled view, is not shared. Template.php has the
    // rest.
    return php_command(launch, script, token,
                       {"opcache.enable_cli=1", "opcache.validate_timestamps=1", "opcache.revalidate_freq=0",
                        "opcache.file_update_protection=1", "opcache.enable_file_override=0",
                        "opcache.save_comments=1", "opcache.restrict_api=", "opcache.jit_buffer_size=0"},
                       {"template", title});
}

} // namespace drover::bridge

#include "setup/import/program_calls.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "os/files.hpp"
#include "setup/import/worker_command.hpp"

namespace drover::setup {
namespace {

std::vector<std::string> command_of_instance(std::vector<std::string> words, int number) {
    const std::string_view mark = config::instance_placeholder;
    for (auto& word : words) {
        for (auto at = word.find(mark); at != std::string::npos; at = word.find(mark, at))
            word.replace(at, mark.size(), std::to_string(number));
    }
    return words;
}

ProgramCall describe_call(const config::Program& program, ArtisanCall call, bool known_app) {
    ProgramCall result{.program = program.name, .command = call.command, .certain = known_app};
    const bool ends = call.options.contains("once") || call.options.contains("stop-when-empty");
    if (!call.is_worker() || (ends && program.restart != config::Restart::always))
        return result;
    result.as_pool.max_workers = 1;
    // The 2 is what is left of `2>&1`.
    if (!call.arguments.empty() && call.arguments[0] != "2")
        result.as_pool.work.connection = call.arguments[0];
    for (const auto& queue : split(call.options["queue"], ',')) {
        const bool from_shell = queue.find('$') != std::string::npos;
        result.certain = result.certain && !from_shell;
        if (!queue.empty())
            result.as_pool.queues.push_back({from_shell ? "*" : queue});
    }
    return result;
}

} // namespace

std::optional<ArtisanCall> find_call_in_script(const std::vector<std::string>& words,
                                               std::filesystem::path directory) {
    auto text = join(words, " ");
    std::erase_if(text, [](char c) { return c == '"' || c == '\''; });
    const auto start = text.find("artisan ");
    if (start == std::string::npos)
        return std::nullopt;
    auto parts = split(text.substr(0, text.find_first_of("|&;<>\n", start)), ' ');
    std::erase(parts, "");
    for (auto part = parts.begin(); part != parts.end(); ++part) {
        if (part->ends_with("artisan"))
            return find_artisan_call({part, parts.end()}, directory);
        if (part != parts.begin() && part[-1] == "cd")
            directory /= part->substr(0, part->find_first_of(";&"));
    }
    return std::nullopt;
}

std::vector<ProgramCall> program_calls(const config::Config& config, const std::string& directory) {
    const auto wanted = os::resolve(directory);
    std::vector<ProgramCall> calls;
    const auto add = [&](const config::Program& program, const std::filesystem::path& home) {
        const auto& invocation = program.invocation;
        for (int i = 0; program.autostart && i < program.count; ++i) {
            const auto words = command_of_instance(invocation.command, invocation.first_instance + i);
            auto call = find_artisan_call(words, home / invocation.directory);
            if (!call)
                call = find_call_in_script(words, home / invocation.directory);
            if (!call)
                return;
            // Behind `docker exec` or `ssh`, the path is not one of this host's.
            const bool ours = os::resolve(call->app_directory) == wanted;
            if (std::error_code unreadable;
                ours || !std::filesystem::exists(call->app_directory + "/artisan", unreadable))
                calls.push_back(describe_call(program, *call, ours));
            if (words == invocation.command)
                return;
        }
    };
    for (const auto& app : config.apps) {
        for (const auto& program : app.programs)
            add(program, app.launch.directory);
    }
    for (const auto& program : config.programs)
        add(program, "/");
    return calls;
}

} // namespace drover::setup

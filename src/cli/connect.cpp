#include "cli/connect.hpp"

#include <cstdlib>
#include <filesystem>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include "base/text.hpp"

namespace drover::cli {

namespace fs = std::filesystem;

ConfigFile find_file(const Invocation& invocation) {
    if (const auto named = invocation.text("--config"); !named.empty())
        return {fs::absolute(named)};
    if (const char* named = std::getenv("DROVER_CONFIG"); named && *named)
        return {fs::absolute(named)};
    std::error_code unreadable;
    for (const char* here : {"drover.yaml", "drover.yml"}) {
        if (fs::exists(here, unreadable))
            return {fs::absolute(here), config::Trust::own_files};
    }
    return {fs::exists(config::system_file, unreadable) ? config::system_file : ""};
}

std::optional<config::Config> load_or_report(const ConfigFile& file, const std::string& directory,
                                             bool to_run) {
    if (std::error_code unreadable; file.path.empty() && !fs::exists(directory + "/artisan", unreadable)) {
        report({control::bad_usage,
                fmt::format(
                    "found no drover.yaml here or in /etc/drover, and no artisan in {}; name a file with -c",
                    directory)});
        return std::nullopt;
    }
    auto loaded =
        file.path.empty() ? config::load_default(directory) : config::load_file(file.path, file.trust);
    if (to_run)
        config::require_runnable(loaded, file.path);
    for (const auto& line : loaded.problems.lines())
        report({control::failed, printable(line)});
    return loaded.problems.has_errors() ? std::nullopt : std::optional(std::move(loaded.config));
}

int report(const control::Reply& reply) {
    // Not fmt::print, which throws: a warning that cannot be written must not keep a master from starting.
    if (!reply.text.empty())
        std::fputs((printable_lines(reply.text) + '\n').c_str(),
                   reply.status == control::done ? stdout : stderr);
    return reply.status;
}

AskMaster connect(const Invocation& invocation, const control::KeepWaiting& keep_waiting) {
    const auto socket = invocation.text("--socket");
    const auto file = socket.empty() ? find_file(invocation) : ConfigFile();
    // A client runs nothing from the file, so a deploy script may use one that the app's user owns. Root is
    // still not sent to a socket of that user's choice.
    const auto trust = geteuid() == 0 ? file.trust : config::Trust::anyone;
    const auto loaded = file.path.empty() ? config::Loaded() : config::load_file(file.path, trust);
    if (loaded.is_untrusted)
        return [refusal = control::Reply{control::bad_usage, join(loaded.problems.lines(), "\n")}](
                   const control::Request&) { return refusal; };
    // A fault elsewhere in the file must not keep an operator from the master.
    const auto& named = socket.empty() ? loaded.config.socket : socket;
    const bool file_is_to_blame = named.empty() && loaded.problems.has_errors() &&
                                  loaded.config.apps.empty() && loaded.config.programs.empty();
    return [keep_waiting, sockets = named.empty() ? control::default_sockets() : std::vector{named},
            blame = file_is_to_blame ? join(loaded.problems.lines(), "\n")
                                     : ""](const control::Request& request) {
        auto reply = control::ask(sockets, request, keep_waiting);
        if (reply.status == control::no_master && !blame.empty())
            reply = {control::bad_usage,
                     blame + "\nso its socket is not known; pass --socket to reach a running master"};
        return reply;
    };
}

control::KeepWaiting say_once_that_answer_is_late() {
    constexpr Seconds patience = 5;
    return [has_said = std::make_shared<bool>()](Seconds waited) {
        if (waited >= patience && !std::exchange(*has_said, true))
            report({control::failed,
                    "the master has not answered for " + format_duration(patience) + "; still waiting"});
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        return true;
    };
}

control::Reply ask_master(const Invocation& invocation, const control::Request& request) {
    return connect(invocation)(request);
}

} // namespace drover::cli

#include "master/upgrade/take_over.hpp"

#include <filesystem>

#include <fmt/core.h>
#include <sys/prctl.h>

#include "base/text.hpp"
#include "master/master.hpp"

namespace drover::master {
namespace {

/// A new version can be stricter than the one that read the file, and a reboot is a bad time to learn that.
std::string warnings_after_upgrade(const Handover& handover) {
    const auto& settings = handover.settings;
    const auto loaded = settings.load();
    auto obstacles = loaded.problems.has_errors() ? loaded.problems.lines() : std::vector<std::string>();
    if (geteuid() == 0)
        std::ranges::copy(os::unsafe_directories(settings.socket, settings.state_directory),
                          std::back_inserter(obstacles));
    std::string text;
    if (!obstacles.empty())
        text += "\nwarning: fix this, or the next start will fail:\n" + join(obstacles, "\n");
    for (const auto& app : loaded.config.apps) {
        const auto running = handover.host.apps.find(app.name);
        const Account& user = app.launch.user;
        if (running == handover.host.apps.end() || user.name.empty())
            continue;
        if (const Account& present = running->second.current.launch.user; present.uid != user.uid)
            text += fmt::format("\nwarning: {} still runs as {}; `drover reload` moves it to {}", app.name,
                                present.name, user.name);
    }
    return text;
}

/// If this throws, the handover's descriptors are still open.
std::unique_ptr<Master> master_from(const Handover& handover) {
    const auto descriptors = handover.descriptors();
    const os::SparedDescriptors spared({descriptors.begin(), descriptors.end()});
    return std::make_unique<Master>(handover);
}

/// `failure` is empty in the new binary. In the old one, executed again, it says why the new one gave up.
std::unique_ptr<Master> resume(int state, const std::string& failure) {
    os::raise_descriptor_limit();
    const auto handover = read_handover(state);
    os::set_children_descriptor_limit(handover.descriptor_limit);
    std::unique_ptr<Master> master;
    try {
        master = master_from(handover);
    } catch (const std::exception& error) {
        if (!failure.empty())
            throw;
        setenv(failure_variable, error.what(), 1);
        execute_master("the old binary", handover.old_binary, handover, state);
    }
    prctl(PR_SET_NAME, std::filesystem::path(handover.settings.binary).filename().c_str());
    control::Reply reply{control::failed, "not upgraded, and the old master carries on: " + failure};
    if (failure.empty())
        reply = {control::done,
                 fmt::format("upgraded from {} to {}, with the same pid and workers{}", handover.version,
                             DROVER_VERSION, warnings_after_upgrade(handover))};
    master->note(failure.empty() ? Level::info : Level::error, reply.text);
    const auto line = control::encode(reply);
    send(handover.caller, line.data(), line.size(), MSG_NOSIGNAL);
    for (const int fd : {handover.caller, handover.old_binary, state})
        close(fd);
    return master;
}

} // namespace

void take_over(int state) {
    const char* variable = std::getenv(failure_variable);
    const std::string failure = variable ? variable : "";
    unsetenv(handover_variable);
    unsetenv(failure_variable);
    resume(state, failure)->run();
}

} // namespace drover::master

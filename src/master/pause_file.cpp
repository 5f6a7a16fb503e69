#include "master/pause_file.hpp"

#include <filesystem>

#include "base/archive.hpp"
#include "os/clock.hpp"
#include "os/fd.hpp"
#include "policy/handover.hpp"

namespace drover::master {

PauseFile::PauseFile(policy::Ref<policy::Host> host, const os::StateFiles& state_files)
    : host_(host), path_(state_files.has_directory() ? state_files.path_of("paused", ".json") : "") {}

void PauseFile::load() {
    if (std::error_code unreadable; !std::filesystem::exists(path_, unreadable))
        return;
    try {
        const auto saved = Json::parse(os::read_state_file(path_));
        if (saved.at("format") != 1 && saved.at("format") != 2)
            throw std::runtime_error(path_ + " was written by a later version of Drover");
        saved.at("paused").get_to(saved_.pools);
        saved_.holds = Archive::read<policy::PausesByApp>(saved.value("holds", Json::object()));
    } catch (const Json::exception&) {
        throw std::runtime_error(
            path_ + " is damaged; it lists what is paused, so remove it to start with nothing paused");
    }
}

void PauseFile::set(const policy::App& app, const policy::Pool* pool, bool paused) {
    policy::set_pause(saved_.pools, app, pool, paused);
    apply();
}

void PauseFile::add(const policy::App& app, const policy::Pause& pause) {
    policy::add_pause(saved_.holds[app.config.name], pause);
    apply();
}

int PauseFile::end(const policy::App& app, const policy::HoldTarget& target) {
    const int ended = policy::end_pauses(saved_.holds[app.config.name], app, target);
    std::erase_if(saved_.holds, [](const auto& entry) { return entry.second.empty(); });
    apply();
    return ended;
}

std::optional<Seconds> PauseFile::expire() {
    const Seconds unix_time = os::unix_time();
    if (policy::expire_pauses(host_, saved_.holds, unix_time)) {
        apply();
        try {
            write();
        } catch (const std::system_error&) {
            // A pause that is over does no harm in the file, since it ends again as soon as it is loaded.
        }
    }
    return policy::time_to_next_end(saved_.holds, unix_time);
}

void PauseFile::write() const {
    if (path_.empty())
        return;
    Json saved{{"format", 1}, {"paused", saved_.pools}};
    // A master that knows only format 1 must refuse the file, or it would start the paused jobs.
    if (!saved_.holds.empty())
        saved.update({{"format", 2}, {"holds", Archive::write(saved_.holds)}});
    if (!saved_.pools.empty() || !saved_.holds.empty())
        return os::write_state_file(path_, to_line(saved), 0644);
    const int result = unlink(path_.c_str());
    if (result != 0 && errno != ENOENT)
        os::check(result, "remove " + path_);
}

} // namespace drover::master

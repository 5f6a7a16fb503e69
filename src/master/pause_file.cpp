#include "master/pause_file.hpp"

#include <filesystem>

#include "base/json.hpp"
#include "os/fd.hpp"

namespace drover::master {

PauseFile::PauseFile(policy::Ref<policy::Host> host, const os::StateFiles& state_files)
    : host_(host), path_(state_files.has_directory() ? state_files.path_of("paused", ".json") : "") {}

void PauseFile::load() {
    if (std::error_code unreadable; !std::filesystem::exists(path_, unreadable))
        return;
    try {
        const auto saved = Json::parse(os::read_state_file(path_));
        if (saved.at("format") != 1)
            throw std::runtime_error(path_ + " was written by a later version of Drover");
        saved.at("paused").get_to(pauses_);
    } catch (const Json::exception&) {
        throw std::runtime_error(
            path_ + " is damaged; it lists the paused pools, so remove it to start with none paused");
    }
}

void PauseFile::set(const policy::App& app, const policy::Pool* pool, bool paused) {
    policy::set_pause(pauses_, app, pool, paused);
    apply();
}

void PauseFile::write() const {
    if (path_.empty())
        return;
    if (!pauses_.empty())
        return os::write_state_file(path_, to_line({{"format", 1}, {"paused", pauses_}}), 0644);
    const int result = unlink(path_.c_str());
    if (result != 0 && errno != ENOENT)
        os::check(result, "remove " + path_);
}

} // namespace drover::master

#include "master/release_file.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "base/archive.hpp"
#include "config/app_user.hpp"
#include "os/clock.hpp"

namespace drover::policy {

static void serialize(Archive& archive, SavedReleases& saved) {
    archive.field("release", saved.release);
    archive.field("instead_of", saved.instead_of);
    archive.field("earlier", saved.earlier);
    archive.field("uid", saved.uid);
    archive.field("blamed", saved.blamed);
}

} // namespace drover::policy

namespace drover::master {
namespace {

std::optional<std::string> resolve_if_there(const std::string& path) {
    std::error_code missing;
    const auto target = std::filesystem::canonical(path, missing);
    return missing ? std::nullopt : std::optional(target.string());
}

bool has_artisan(const std::string& release) {
    std::error_code unreadable;
    return std::filesystem::exists(release + "/artisan", unreadable);
}

} // namespace

policy::Disk local_disk() {
    return {resolve_if_there, has_artisan};
}

ReleaseFile::ReleaseFile(policy::Ref<policy::Host> host, telemetry::EventLog& events,
                         const os::StateFiles& state_files)
    : host_(host), events_(events),
      path_(state_files.has_directory() ? state_files.path_of("releases", ".json") : "") {}

void ReleaseFile::load() {
    if (std::error_code unreadable; !std::filesystem::exists(path_, unreadable))
        return;
    try {
        written_ = Archive::read<SavedApps>(Json::parse(os::read_state_file(path_)).at("apps"));
    } catch (const std::exception&) {
        return events_.add(Level::warning, {},
                           path_ +
                               " cannot be read, so any rollback has ended, and no earlier release is known");
    }
    for (const auto& [name, saved] : written_) {
        if (const auto app = policy::find_app(host_, name))
            restore(app, saved);
    }
}

void ReleaseFile::restore(policy::Ref<policy::App> app, const policy::SavedReleases& saved) {
    const bool can_run = has_artisan(saved.release) &&
                         (app->config.names_user ||
                          config::release_owner_error(saved.release, app->config.launch.user).empty());
    policy::restore_releases(host_, app, saved, can_run, os::now());
}

void ReleaseFile::write_if_changed() {
    SavedApps apps;
    for (const auto& [name, app] : host_->apps) {
        const bool has_releases = app.current.launch.directory != app.config.launch.directory ||
                                  !app.releases.earlier.empty() || !app.releases.blamed.empty();
        if (has_releases && !app.removed)
            apps[name] = policy::save_releases(app);
    }
    if (path_.empty() || apps == written_)
        return;
    written_ = std::move(apps);
    try {
        os::write_state_file(path_, to_line({{"format", 1}, {"apps", Archive::write(written_)}}), 0644);
    } catch (const std::system_error& error) {
        // Most hosts never roll back, and need not hear of it before they do.
        const auto is_rollback = [](const auto& entry) { return !entry.second.instead_of.empty(); };
        if (std::ranges::any_of(written_, is_rollback))
            events_.add(
                Level::warning, {},
                fmt::format("the rollback lasts only until the master stops: cannot {}", error.what()));
    }
}

} // namespace drover::master

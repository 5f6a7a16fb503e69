#include "policy/scaling/pauses.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "base/json.hpp"
#include "os/files.hpp"
#include "os/paths/state_files.hpp"

namespace drover::master {

Pauses::Pauses(const Settings& settings) {
    if (!settings.state_directory.empty())
        file_ = settings.state_file("paused", ".json");
}

void Pauses::load() {
    if (std::error_code unreadable; !std::filesystem::exists(file_, unreadable))
        return;
    try {
        const auto saved = Json::parse(read_state_file(file_));
        if (saved.at("format") != 1)
            throw std::runtime_error(file_ + " was written by a later version of Drover");
        saved.at("paused").get_to(names);
    } catch (const Json::exception&) {
        throw std::runtime_error(
            file_ + " is damaged; it lists the paused pools, so remove it to start with none paused");
    }
}

void Pauses::set(const policy::App& app, const policy::Pool* pool, bool paused) {
    const auto& whole = app.config.name;
    if (!pool)
        std::erase_if(names, [&](const auto& name) { return name.starts_with(whole + "/"); });
    if (!paused && names.erase(whole) > 0 && pool) {
        for (const auto& entry : app.pools)
            names.insert(whole + "/" + entry.first);
    }
    const auto name = pool ? whole + "/" + pool->config.name : whole;
    if (paused)
        names.insert(name);
    else
        names.erase(name);
}

void Pauses::apply(policy::Host& host) const {
    policy::each_pool(host, [&](const policy::App& app, policy::Pool& pool) {
        pool.paused =
            names.contains(app.config.name) || names.contains(app.config.name + "/" + pool.config.name);
    });
}

void Pauses::save() const {
    if (file_.empty())
        return;
    if (names.empty()) {
        if (unlink(file_.c_str()) != 0 && errno != ENOENT)
            os::check(-1, "remove " + file_);
        return;
    }
    write_state_file(file_, to_line({{"format", 1}, {"paused", names}}), 0644);
}

} // namespace drover::master

#pragma once

#include <filesystem>

#include "os/clock.hpp"
#include "support/fleet.hpp"

namespace e2e {

/// A site whose masters, and all that they start, see a clock that stands still until the test sets it.
struct Scheduled : Fleet {
    /// Noon of tomorrow, in UTC.
    const long noon = (static_cast<long>(os::unix_time()) / 86'400 + 1) * 86'400 + 43'200;
    std::string tasks; ///< PHP statements on `$schedule`, for each release from here on.

    Scheduled() {
        launch.env = {{"LD_PRELOAD", FAULTS_LIBRARY},
                      {"FAULTS", shared("")},
                      {"ASAN_OPTIONS", "verify_asan_link_order=0"}};
        app_keys = "schedule: true";
        set_clock(0);
    }

    /// In minutes and seconds after noon.
    void set_clock(long minute, long second = 10) const {
        os::write_file(shared("clock"), std::to_string(noon + 60 * minute + second), 0644);
    }

    std::string deploy_tasks(const std::string& name) {
        return switch_to(name, "$this->callAfterResolving(Illuminate\\Console\\Scheduling\\Schedule::class, "
                               "function ($schedule) { $chore = fn ($id) => fn () => "
                               "App\\Commands\\Chore::perform($id) === 0;\n" +
                                   tasks + "});");
    }

    void start_with(const std::string& its_tasks) {
        tasks = its_tasks;
        deploy_tasks("first");
        configure("main: {workers: 1}");
        start_master();
        AWAIT(pids().size() == 1);
    }

    void hold_task(const std::string& id) const { put(shared(id + ".hold"), ""); }
    void let_go(const std::string& id) const { std::filesystem::remove(shared(id + ".hold")); }

    /// The minutes after noon in which the task has started.
    std::vector<long> minutes_of(const std::string& id) {
        std::vector<long> minutes;
        for (const Json& start : starts(id))
            minutes.push_back((start["time"].get<long>() - noon) / 60);
        return minutes;
    }

    [[nodiscard]] Json listing(const std::string& socket = "drover") const {
        return Json::parse(control::ask({root + "/run/" + socket + ".sock"}, {"schedule"}).text);
    }

    /// Null if there is no such task.
    [[nodiscard]] Json task(const std::string& name, const std::string& socket = "drover") const {
        const Json all = listing(socket)["tasks"];
        const auto found = std::ranges::find(all, Json(name), [](const Json& each) { return each["name"]; });
        return found == all.end() ? Json() : *found;
    }

    /// Sets the clock, and waits until the task has run once more and the run is over.
    void run_minute(long minute, const std::string& id) {
        const long before = ended(id);
        set_clock(minute);
        AWAIT(ended(id) > before && is_resting());
    }

    [[nodiscard]] bool is_resting() const {
        const auto is_report = [](const auto& file) { return file.path().extension() == ".report"; };
        return std::ranges::none_of(std::filesystem::recursive_directory_iterator(root + "/run"), is_report);
    }

    [[nodiscard]] bool has_alert(const std::string& kind, const std::string& subject) const {
        return std::ranges::any_of(status()["alerts"], [&](const Json& alert) {
            return alert["kind"] == kind && alert["subject"] == subject;
        });
    }
};

using Minutes = std::vector<long>;

} // namespace e2e

#include "schedule/schedule_file.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "os/clock.hpp"
#include "policy/schedule/handover.hpp"

namespace drover::schedule {
namespace {

constexpr int schedule_format = 1;
constexpr std::size_t schedule_file_limit = 64 << 20;
/// Sub-minute tasks change it all the time.
constexpr Seconds between_writes = 1;

struct SavedSchedule {
    policy::MinuteRecord minutes;
    std::vector<policy::Task> tasks;
    policy::RestOfMinute rest;
    ScheduleFile::HeldMutexes mutexes;
};

void serialize(Archive& archive, SavedSchedule& saved) {
    archive.field("minutes", saved.minutes);
    archive.field("tasks", saved.tasks);
    archive.field("rest", saved.rest);
    archive.field("mutexes", saved.mutexes);
}

SavedSchedule to_save(const policy::Schedule& schedule) {
    SavedSchedule saved{schedule.minutes, schedule.tasks, schedule.rest};
    for (const auto& mutex : schedule.stale_mutexes)
        saved.mutexes[""].push_back(mutex);
    for (const auto& [token, run] : schedule.runs) {
        for (const auto& [number, task] : run.tasks) {
            if (!task.mutex.owner.empty())
                saved.mutexes[token].push_back(task.mutex);
        }
    }
    return saved;
}

} // namespace

ScheduleFile::ScheduleFile(const policy::Schedules& schedules, telemetry::EventLog& events,
                           os::Ticker& ticker, const os::StateFiles& state_files)
    : schedules_(schedules), events_(events), ticker_(ticker),
      path_(state_files.has_directory() ? state_files.path_of("schedule", ".json") : "") {}

std::map<std::string, ScheduleFile::HeldMutexes> ScheduleFile::load(policy::Schedules& schedules) {
    if (std::error_code unreadable; !std::filesystem::exists(path_, unreadable))
        return {};
    std::map<std::string, SavedSchedule> apps;
    try {
        apps = Archive::read<decltype(apps)>(
            Json::parse(os::read_state_file(path_, schedule_file_limit)).at("apps"));
    } catch (const std::exception&) {
        events_.add(Level::warning, {},
                    path_ + " cannot be read, so the scheduler begins with the next minute");
    }
    std::map<std::string, HeldMutexes> mutexes;
    for (auto& [name, saved] : apps) {
        saved.minutes.not_before = policy::minute_at(os::boot_time()) + 1;
        schedules[name] = {.minutes = saved.minutes, .tasks = std::move(saved.tasks), .rest = saved.rest};
        mutexes[name] = std::move(saved.mutexes);
    }
    return mutexes;
}

void ScheduleFile::write_if_due(Seconds now) {
    if (!is_outdated_)
        return;
    if (now - written_at_ < between_writes)
        return ticker_.tick_within(written_at_ + between_writes - now);
    write_now();
}

void ScheduleFile::write_now() {
    is_outdated_ = false;
    written_at_ = os::now();
    std::map<std::string, SavedSchedule> apps;
    for (const auto& [name, schedule] : schedules_)
        apps[name] = to_save(schedule);
    std::error_code not_there;
    if (path_.empty() || apps.empty()) {
        std::filesystem::remove(path_, not_there);
        return;
    }
    try {
        os::write_state_file(path_, to_line({{"format", schedule_format}, {"apps", Archive::write(apps)}}),
                             0600);
        has_failed_ = false;
    } catch (const std::system_error& error) {
        // An old record would have the next master run minutes again.
        std::filesystem::remove(path_, not_there);
        if (!std::exchange(has_failed_, true))
            events_.add(Level::warning, {},
                        fmt::format("a restart of the master may miss a minute of the schedule: cannot {}",
                                    error.what()));
    }
}

} // namespace drover::schedule

#include "policy/schedule/state.hpp"

#include <algorithm>

namespace drover::policy {

const char* name_of(TaskOutcome outcome) {
    constexpr std::array names{"done", "failed", "died", "unknown", "skipped", "missed"};
    return names.at(static_cast<std::size_t>(outcome));
}

const Task* Schedule::find_task(const std::string& name) const {
    const auto found = std::ranges::find(tasks, name, &Task::name);
    return found == tasks.end() ? nullptr : &*found;
}

Task* Schedule::find_task(const std::string& name) {
    const auto found = std::ranges::find(tasks, name, &Task::name);
    return found == tasks.end() ? nullptr : &*found;
}

std::vector<Seconds> Schedule::starts_of(const std::string& task) const {
    std::vector<Seconds> starts;
    for (const auto& [token, run] : runs) {
        for (const auto& [number, running] : run.tasks) {
            if (running.name == task)
                starts.push_back(running.started);
        }
    }
    return starts;
}

} // namespace drover::policy

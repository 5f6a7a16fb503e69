#include "schedule/mutex_freer.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "bridge/command.hpp"
#include "os/clock.hpp"
#include "policy/schedule/plan.hpp"

namespace drover::schedule {
namespace {

constexpr Seconds free_timeout = 30;
constexpr std::size_t free_answer_limit = 1000;

} // namespace

void MutexFreer::review(const std::string& name, policy::Schedule& schedule, const policy::App* app,
                        policy::Clocks clocks) {
    OfApp& own = apps_[name];
    if (app && !(schedule.runs.empty() && schedule.stale_mutexes.empty()))
        own.plan = {.app = name,
                    .launch = app->current.launch,
                    .artisan_options = bridge::common_environment_option(*app),
                    .time_limit = free_timeout,
                    .answer_limit = free_answer_limit};
    const policy::StaleMutex* next = own.request ? nullptr : policy::next_mutex_to_free(schedule, clocks);
    if (!next)
        return;
    const policy::StaleMutex mutex = *next;
    if (own.plan.app.empty())
        return policy::mutex_tried(schedule, mutex.owner, true, clocks.now);
    own.plan.request = {{"command", "locks-mutex"},
                        {"store", mutex.store},
                        {"name", mutex.name},
                        {"owner", mutex.owner},
                        {"is_lock", mutex.is_lock}};
    const auto on_end = [this, name, &schedule, mutex](const std::string& answer,
                                                       const std::string& failure) {
        answered(name, schedule, mutex, answer, failure);
    };
    try {
        own.request = std::make_unique<bridge::StoreRequest>(reaper_, bridge_script_, own.plan, on_end);
    } catch (const std::system_error& error) {
        on_end("", std::string("cannot ") + error.what());
    }
}

void MutexFreer::answered(const std::string& name, policy::Schedule& schedule,
                          const policy::StaleMutex& mutex, const std::string& answer,
                          const std::string& failure) {
    const Json reply = failure.empty() && Json::accept(answer) ? parse_flat_object(answer) : Json();
    const bool was_asked = reply.contains("freed");
    const Origin origin{name, policy::scheduler_name};
    if (was_asked && reply["freed"] == true)
        events_.add(Level::info, origin, "freed the overlap mutex of " + mutex.task, Topic::kill);
    if (!was_asked && mutex.failures == 0)
        events_.add(Level::warning, origin,
                    fmt::format("cannot free the overlap mutex of {}, and will try again: {}", mutex.task,
                                trim(answer.empty() ? failure : answer)));
    policy::mutex_tried(schedule, mutex.owner, was_asked, os::now());
    ticker_.tick_now();
    apps_.at(name).request.reset();
}

void MutexFreer::drop_requests() {
    for (auto& [name, own] : apps_)
        own.request.reset();
}

} // namespace drover::schedule

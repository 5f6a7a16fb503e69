// One turn of the master: gather news, let the policy plan, carry out its orders, and answer who waits.

#include <algorithm>
#include <limits>

#include "master/master.hpp"
#include "policy/deploy/symlink.hpp"
#include "policy/plan.hpp"

namespace drover::master {
namespace {

constexpr Seconds between_symlink_looks = 0.5;
/// While a command waits for its effect.
constexpr Seconds tick_for_commands = 0.02;
constexpr Seconds tick_while_stopping = 0.005;
constexpr Seconds longest_rest = 0.1;
/// How long a stop waits for a broker to take back the jobs that it has killed, and for fleets and alerts. It
/// then waits as long for the history.
constexpr Seconds stop_patience = 3;

} // namespace

void Master::tick() {
    if (has_stopped_)
        return;
    const Seconds now = os::now();
    workers_.review(now);
    follow_symlinks(now);
    if (const auto time_left = pauses_.expire())
        ticker_.tick_within(*time_left);
    fleets_.before_plan(now);
    // After a stall, what the policy knows of workers is old, and they must not be killed for it.
    if (policy::notice_stall(host_, tick_due_, os::now()))
        workers_.drain_channels();

    const Seconds planned_at = os::now();
    const auto orders = plan();
    releases_.write_if_changed();
    events_.write_policy_events();

    workers_.carry_out(orders);
    programs_.review(now);
    scheduler_.review();
    events_.write_policy_events();
    fleets_.after_plan(now);
    fleet_commands_.review(now);
    sampler_.review(now, os::unix_time());
    alerts_.review(now);
    questions_.review(now);
    store_requests_.review(now);
    history_.review(now);
    if (dispatcher_.can_answer()) {
        // A worker that seems to be in its last job may already have reported the end of it.
        workers_.drain_channels();
        dispatcher_.answer_waiting_calls();
    }
    brokers_.review(now);
    upgrader_.review(now);
    if (notifier_.active())
        notifier_.heartbeat(status_line(host_), now);
    if (has_drained())
        finish_stopping(now);
    schedule_next_tick(planned_at);
}

void Master::follow_symlinks(Seconds now) {
    if (now - symlinks_read_ < between_symlink_looks)
        return;
    symlinks_read_ = now;
    for (const auto app : policy::apps_of(host_))
        policy::follow_symlink(host_, app, local_disk(), now);
}

std::vector<policy::Order> Master::plan() {
    const Seconds began = os::now();
    const policy::Capacity capacity{.cores =
                                        upgrader_.holds_starts(dispatcher_.has_waiting_calls()) ? 0 : cores_,
                                    .free_memory = [this] { return machine_.free_memory(); }};
    auto orders = policy::plan(host_, capacity, began);
    // However large the host, planning takes no more than a fifth of the time.
    ticker_.rest_for(std::min(4 * (os::now() - began), longest_rest));
    return orders;
}

void Master::schedule_next_tick(Seconds planned_at) {
    const Seconds unhurried = std::min(policy::time_to_next_plan(host_, !alerts_.firing().empty(), os::now()),
                                       notifier_.interval());
    const Seconds delay =
        dispatcher_.has_waiting_calls() ? std::min(tick_for_commands, unhurried) : unhurried;
    ticker_.tick_within(delay);
    tick_due_ = planned_at + delay;
}

bool Master::has_drained() const {
    const bool awaits_changes =
        (!host_.stopping_now && store_requests_.is_writing()) || workers_.is_cancelling();
    return host_.stopping && workers_.processes().empty() && !programs_.any_running() &&
           !scheduler_.is_busy() && !awaits_changes;
}

void Master::finish_stopping(Seconds now) {
    const Seconds drained_at = drained_at_.value_or(now);
    drained_at_ = drained_at;
    const bool has_left_fleets = fleets_.leave();
    // However long its broker has been down: a probe that reads no depth may not have noticed its return.
    const Seconds any_outage = std::numeric_limits<Seconds>::infinity();
    const bool is_handing_back =
        brokers_.is_handing_back(now, any_outage) || workers_.is_handing_back(now, any_outage);
    const bool is_sending = !has_left_fleets || is_handing_back || alerts_.is_sending();
    if (is_sending && now - drained_at < stop_patience)
        return ticker_.tick_within(tick_while_stopping);
    brokers_.close();
    const bool is_cleared_up = workers_.clear_up(now);
    if (!is_cleared_up)
        return ticker_.tick_within(tick_while_stopping);
    cleared_up_at_ = cleared_up_at_.value_or(now);
    const bool is_history_written = history_.close();
    if (!is_history_written && now - *cleared_up_at_ < stop_patience)
        return ticker_.tick_within(tick_while_stopping);
    has_stopped_ = true;
    scheduler_.close();
    runtime_.release();
    events_.add(Level::info, {}, "stopped");
    dispatcher_.answer_all();
    loop_.stop();
}

} // namespace drover::master

#include "policy/workers/orders.hpp"

namespace drover::policy {

void Orders::add(Order::Kind kind, Worker& worker, std::string why) {
    into_.push_back({kind, {app_, pool_, worker}, std::move(why)});
    // Any message ends an idle worker's sleep, so from here its silence means that it is stuck.
    if (worker.phase == Phase::idle)
        worker.enter(Phase::popping, now_);
}

void Orders::start(WorkerId id, int generation) {
    Worker& worker = pool_.workers[id];
    worker.id = id;
    worker.generation = generation;
    worker.revision = pool_.revision;
    worker.born = worker.since = now_;
    add(Order::Kind::start, worker);
}

void Orders::admit(Worker& worker, int lane) {
    worker.lane = lane;
    worker.old_limits = false;
    worker.enter(Phase::popping, now_);
    add(Order::Kind::admit, worker);
}

void Orders::recall(Worker& worker) {
    if (worker.recalled || worker.leaving() || !worker.holds_slot())
        return;
    worker.recalled = true;
    add(Order::Kind::recall, worker);
}

void Orders::wake(Worker& worker) {
    add(Order::Kind::wake, worker);
}

void Orders::send_rules(Worker& worker) {
    worker.rules_revision = app_.holds.revision;
    if (worker.holds_slot())
        worker.rules_sent = now_;
    add(Order::Kind::send_rules, worker);
}

void Orders::dismiss(Worker& worker, Reason reason) {
    if (worker.leaving())
        return;
    worker.dismissed = reason;
    if (worker.phase == Phase::booting)
        return kill(worker, reason, "");
    if (worker.phase == Phase::standby)
        worker.since = now_;
    worker.dismissal_sent = now_;
    add(Order::Kind::dismiss, worker);
}

void Orders::terminate(Worker& worker) {
    add(Order::Kind::terminate, worker);
}

void Orders::kill(Worker& worker, Reason reason, std::string why) {
    const bool first = worker.killed == Reason::none;
    if (first)
        worker.killed = reason;
    if (!worker.leaving())
        worker.dismissed = reason;
    worker.killed_at = now_;
    const bool cancels_boot = first && worker.phase == Phase::booting;
    add(cancels_boot ? Order::Kind::terminate : Order::Kind::kill, worker, std::move(why));
}

} // namespace drover::policy

#pragma once

#include <string>
#include <vector>

#include "policy/ref.hpp"

namespace drover::policy {

/// After this long, the master has read whatever a worker reported before an order reached it.
constexpr Seconds round_trip = 0.05;

/// About how long a worker takes from being woken to the start of its job.
constexpr Seconds pickup_time = 0.002;

/// One thing for the master to do. The state already assumes that it is done.
struct Order {
    enum class Kind {
        start,
        admit,  ///< Let it through the gate, to serve its lane.
        recall, ///< Have it stop at the gate and say so.
        wake,
        send_rules, ///< Tell it what is held.
        dismiss,    ///< Have it leave at the gate.
        terminate,  ///< TERM: only for a boot, or a job that asked for it.
        kill,
    };

    Kind kind;
    WorkerRef worker;
    std::string why; ///< For a kill: the cause, with its figure.
};

/// Collects the orders for one pool, and keeps its workers' state in step with them.
class Orders {
public:
    Orders(std::vector<Order>& into, App& app, Pool& pool, Seconds now)
        : into_(into), app_(app), pool_(pool), now_(now) {}

    void start(WorkerId id, int generation);
    void admit(Worker& worker, int lane);
    void recall(Worker& worker);
    void wake(Worker& worker);
    void send_rules(Worker& worker);
    void dismiss(Worker& worker, Reason reason);
    void terminate(Worker& worker);
    /// A boot gets TERM first, because a KILL during compilation can poison the shared opcache.
    void kill(Worker& worker, Reason reason, std::string why);

private:
    void add(Order::Kind kind, Worker& worker, std::string why = {});

    std::vector<Order>& into_;
    App& app_;
    Pool& pool_;
    Seconds now_;
};

} // namespace drover::policy

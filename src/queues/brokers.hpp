#pragma once

#include "queues/broker.hpp"
#include "queues/probe/probe_process.hpp"

namespace drover::master {

/// Where each pool's queues are, as its workers have reported, and the links that lead there.
class Brokers {
public:
    struct Known {
        queues::Broker broker;
        std::string configured; ///< The pool's `connection` when this was learnt.
        int generation = 0;
    };

    explicit Brokers(Context& context) : context_(context) {}

    /// The way to a worker's reservations. A probe runs that worker's own release, with its settings.
    std::shared_ptr<Link> link_for(policy::Post post, const queues::Broker& broker,
                                   const std::string& release, const Account& user);
    /// Only what a worker of the current generation says counts.
    void learn(policy::Post post, const queues::Broker& broker);
    void restore(std::map<PoolName, Known> known);
    /// Follows a change of pools or their queues.
    void rewatch();
    /// A report and a reading can cross, so a count that has reached zero without a reading is read again.
    void confirm_empty(policy::Post post, const std::string& queue);
    /// Drops the links and found queues that nobody needs any more.
    void review(Seconds now);
    /// Once all workers are gone. True when no probe is left.
    bool close();

    /// Whether a job is on its way back to a broker that may still take it.
    [[nodiscard]] bool is_handing_back(Seconds now, Seconds patience) const;
    [[nodiscard]] const std::map<PoolName, Known>& known() const { return known_; }
    [[nodiscard]] Link* link_of(const PoolName& pool) const;
    ProbeProcesses& probes() { return probes_; }

private:
    std::shared_ptr<Link> open(const policy::App& app, const policy::Pool& pool, const queues::Broker& broker,
                               int generation, const config::Launch& launch);

    Context& context_;
    ProbeProcesses probes_;
    /// Redis by address and user; a probe by generation and all that it is started with.
    std::map<std::tuple<queues::RedisAddress, uid_t, int, std::vector<std::string>>, std::shared_ptr<Link>>
        links_;
    std::map<PoolName, Known> known_;
    std::map<PoolName, std::shared_ptr<Link>> watching_;
};

} // namespace drover::master

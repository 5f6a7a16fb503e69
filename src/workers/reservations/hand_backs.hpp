#pragma once

#include <list>

#include "os/processes/child.hpp"
#include "policy/workers/hand_back.hpp"
#include "workers/worker_process.hpp"

namespace drover::master {

/// The whole record, if it is still that of this reservation's job.
std::optional<bridge::Record> read_record(const os::Fd& file, const bridge::Reservation& reservation);

/// Makes a job's reservation follow its worker.
class Reservations {
public:
    explicit Reservations(Context& context) : context_(context) {}

    /// Call before each round of renewals: after a step of the clock, every expiry in the broker is wrong.
    void watch_clock();

    /// A job that ends within a third of its lease costs nothing.
    void renew_if_due(WorkerProcess& worker, Seconds now) const;

    /// For a worker whose processes are all gone. Releases its job's locks first, and takes its record.
    /// `crash` is the cause, if the death counts towards max_crashes.
    void hand_back(WorkerProcess& worker, const std::string& crash);

    /// Passes on the hand-backs whose locks are released, as their brokers have room for them.
    void review(Seconds now);
    [[nodiscard]] bool is_handing_back(Seconds now, Seconds patience) const;
    /// Leaves those jobs to retry_after.
    void drop_all() { pending_.clear(); }

private:
    struct Pending {
        telemetry::Event label;
        std::string job; ///< As the log names it.
        std::shared_ptr<Link> link;
        std::string key;
        os::Fd record; ///< The ticket stays in it until it is sent, so many large ones cost no memory.
        bridge::Reservation reservation;
        policy::DeadAttempt attempt;
        config::HandBack mode = config::HandBack::now;
        std::string crash;
        std::string locks; ///< Those that are still to be released, by a process with these two.
        config::Launch launch;
        std::vector<std::string> arguments;
        std::unique_ptr<Errand> releasing_locks;
    };

    void release_locks(Pending& pending);
    void locks_released(Pending& pending, const std::string& failure);
    void send(Pending& pending, Seconds now);
    void note(const Pending& pending, Level level, std::string text);

    Context& context_;
    std::optional<Seconds> clock_offset_;
    Seconds clock_stepped_ = long_ago;
    std::list<Pending> pending_;
};

} // namespace drover::master

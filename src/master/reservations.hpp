#pragma once

#include "master/worker_process.hpp"

namespace drover::master {

/// Makes a job's reservation follow its worker.
class Reservations {
public:
    explicit Reservations(Context& context) : context_(context) {}

    /// Call before each round of renewals: after a step of the clock, every expiry in the broker is wrong.
    void watch_clock();
    /// A job that ends within a third of its lease costs nothing.
    void renew_if_due(WorkerProcess& worker, Seconds now) const;
    /// `crash` is the cause, if the death counts towards max_crashes.
    void hand_back(const WorkerProcess& worker, const std::string& crash);

private:
    Context& context_;
    std::optional<Seconds> clock_offset_;
    Seconds clock_stepped_ = long_ago;
};

} // namespace drover::master

#pragma once

#include "policy/ref.hpp"
#include "telemetry/statistics/statistics.hpp"

namespace drover::telemetry {

/// Notes the pools' sizes and the queues' depths for the charts, and each scaling for the timeline.
class Sampler {
public:
    Sampler(policy::Ref<policy::Host> host, Statistics& statistics) : host_(host), statistics_(statistics) {}

    /// Call after each plan, and before the figures are shown, whose latest step may have just begun.
    void review(Seconds now, Seconds unix_time);

private:
    void note_scaling(policy::PoolRef ref, Seconds unix_time);
    bool awaits_first_reading(const policy::App& app, Seconds now);
    void expect_jobs(const policy::App& app, Seconds now);

    policy::Ref<policy::Host> host_;
    Statistics& statistics_;
    std::map<std::string, Seconds> pending_since_; ///< By app, while one of its pools has had no reading.
    Seconds sampled_at_ = long_ago;
    Seconds tidied_at_ = long_ago;
};

} // namespace drover::telemetry

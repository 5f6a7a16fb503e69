#pragma once

#include "policy/ref.hpp"
#include "telemetry/statistics/statistics.hpp"

namespace drover::telemetry {

/// Notes the pools' sizes and the queues' depths for the charts, and each scaling for the timeline.
class Sampler {
public:
    Sampler(policy::Ref<policy::Host> host, Statistics& statistics) : host_(host), statistics_(statistics) {}

    /// Call after each plan.
    void review(Seconds now);

private:
    void note_scaling(policy::PoolRef ref);
    void sample(policy::PoolRef ref, Seconds now);

    policy::Ref<policy::Host> host_;
    Statistics& statistics_;
    Seconds sampled_at_ = long_ago;
    Seconds tidied_at_ = long_ago;
};

} // namespace drover::telemetry

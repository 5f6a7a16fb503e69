#pragma once

#include <array>
#include <cstdint>
#include <numeric>

namespace drover {

/// How one attempt at a job has ended. `died` is an attempt that ended with its worker.
enum class JobOutcome { done, released, failed, died };

constexpr std::array job_outcomes{JobOutcome::done, JobOutcome::released, JobOutcome::failed,
                                  JobOutcome::died};

/// As the API and the metrics have it.
constexpr const char* name_of(JobOutcome outcome) {
    constexpr std::array names{"done", "released", "failed", "died"};
    return names.at(static_cast<std::size_t>(outcome));
}

/// A number of attempts for each outcome.
struct OutcomeCounts {
    std::array<std::int64_t, job_outcomes.size()> counts{};

    std::int64_t& operator[](JobOutcome outcome) { return counts.at(static_cast<std::size_t>(outcome)); }
    std::int64_t operator[](JobOutcome outcome) const { return counts.at(static_cast<std::size_t>(outcome)); }
    [[nodiscard]] double total() const { return std::accumulate(counts.begin(), counts.end(), 0.0); }

    void add(const OutcomeCounts& other) {
        for (const JobOutcome outcome : job_outcomes)
            (*this)[outcome] += other[outcome];
    }
};

} // namespace drover

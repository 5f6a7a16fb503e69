#pragma once
// What a worker asks and reports around a pop while jobs are held.

#include "policy/ref.hpp"

namespace drover::policy {

/// A worker that has just booted has told what its driver can hold.
void hold_support_known(WorkerRef ref, HoldSupport support);

struct PermitAnswer {
    bool has_new_rules = false; ///< The app's rules have to be sent first.
    Permit permit;
};

/// The worker waits for this before it pops. Nothing if it cannot be about to pop.
std::optional<PermitAnswer> request_permit(Ref<Host> host, WorkerRef ref, Seconds now);

/// The worker has set jobs aside in this queue, or has taken one.
void held_jobs_reported(WorkerRef ref, const std::string& queue, const HeldReport& report,
                        std::int64_t set_aside);

/// The worker has put back a job whose class its release lacks. During a rollback that class is held, since
/// only the next deploy can run it.
void class_is_missing(Ref<Host> host, WorkerRef ref, const std::string& job_class, Seconds now);

} // namespace drover::policy

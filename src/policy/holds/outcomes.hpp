#pragma once
// What the start and the end of an attempt mean for limits, breakers and a watched deploy.

#include "policy/ref.hpp"

namespace drover::policy {

/// What an attempt says about its class.
enum class Ending {
    passed,
    failed,    ///< It threw, failed itself, timed out or took its worker down, with tries left or without.
    postponed, ///< It released itself, or an operator's stop ended it.
    not_run,   ///< Laravel failed it at once, since it was out of tries or past its retryUntil.
};

struct AttemptEnd {
    Ending ending = Ending::passed;
    std::string error;
    Seconds at = 0;
    /// It has failed, and so may have an earlier attempt of its job. attempt_ended() sets it.
    bool is_repeated_failure = false;
};

/// `has_error` is for an attempt that ended in an exception, and `has_run` false for one that never began.
Ending ending_of(const Worker& worker, JobOutcome outcome, bool has_error, bool has_run);

/// Call once the worker's `job` is the new one.
void attempt_started(App& app, Pool& pool, Worker& worker);

/// Returns whether the workers have to be told something at once.
bool attempt_ended(Ref<Host> host, WorkerRef ref, AttemptEnd end);

} // namespace drover::policy

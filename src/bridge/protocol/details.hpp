#pragma once

// A worker's second file, which php/worker/Details.php describes. The app writes it, so nothing in it is
// trusted.

#include "bridge/protocol/messages.hpp"
#include "os/fd.hpp"

namespace drover::bridge {

/// A query or an HTTP request that a job has begun, and is not known to have ended.
struct Activity {
    enum class Kind { query, http };

    Kind kind = Kind::query;
    Seconds since = 0;
    std::string text;   ///< The statement without its values, or the path without its secrets.
    std::string driver; ///< The database's.
    std::string method;
    std::string host;
    int port = 0;
};

/// These two give nothing unless the file is about the worker's job of this number.
std::optional<Activity> read_activity(const os::Fd& file, int job_number);
std::optional<std::string> read_body(const os::Fd& file, int job_number);

/// The job that a worker has finished while it had no master to tell.
struct LastJob {
    JobStarted start;
    JobFinished end;
};
std::optional<LastJob> read_last_job(const os::Fd& file);

} // namespace drover::bridge

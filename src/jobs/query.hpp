#pragma once

// A question about running jobs or the history. It travels as a request's options, also between hosts.

#include <map>
#include <optional>
#include <string>

#include "base/units.hpp"

namespace drover::jobs {

using Options = std::map<std::string, std::string>;

/// What the filters look at, of a running job or an attempt that has ended.
struct JobFacts {
    std::string id;
    std::string job_class;
    std::string queue;
    std::string tags; ///< One on each line.
    std::string error;
    Seconds time = 0; ///< Of its start if it runs, and else of its end, in Unix seconds.
};

/// An empty text picks all. These are the rules of the bridge's JobFilter, which picks the other jobs.
struct Query {
    std::string id;
    std::string job_class;
    std::string queue;
    std::string tag;
    std::string error;
    std::string search;
    std::optional<Seconds> since;
    std::optional<Seconds> until; ///< It includes the whole of that second.

    std::size_t limit = 50;
    std::optional<std::int64_t> before; ///< Where the page before has ended.
    std::string count_by;               ///< `class`, `queue` or `tag`. Empty for a list.

    /// `since` and `until` must be in Unix seconds.
    static Query of(const Options& options);

    [[nodiscard]] bool picks(const JobFacts& job) const { return passes_filters(job) && passes_search(job); }
    /// All but the search.
    [[nodiscard]] bool passes_filters(const JobFacts& job) const;
    [[nodiscard]] bool passes_search(const JobFacts& job) const;
};

} // namespace drover::jobs

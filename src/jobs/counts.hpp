#pragma once

#include <map>

#include "base/json.hpp"
#include "jobs/query.hpp"

namespace drover::jobs {

/// Jobs by class, queue or tag, as `drover jobs count` has them.
class Counts {
public:
    explicit Counts(std::string by) : by_(std::move(by)) {}

    /// A job is counted under each of its tags, or without any under the empty name.
    void add(const JobFacts& job);
    /// Takes what to_json() gave on another host. Throws Json::exception.
    void add(const Json& counts);

    /// The largest groups come first.
    [[nodiscard]] Json to_json() const;

private:
    void add_to(const std::string& name, std::int64_t jobs);

    std::string by_;
    std::int64_t total_ = 0;
    std::map<std::string, std::int64_t> groups_;
    bool lacks_groups_ = false;
};

/// The tags of a running job or an attempt, which have one on each line, as a JSON list.
Json tag_list(const std::string& lines);

} // namespace drover::jobs

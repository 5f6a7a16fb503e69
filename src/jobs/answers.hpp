#pragma once

// Puts together what an app and the hosts of its fleet say about jobs. None of them is trusted to send what
// it should.

#include "base/json.hpp"
#include "control/protocol.hpp"

namespace drover::jobs {

/// One source's answer.
struct Answer {
    Json value = Json::object(); ///< Empty if there is a problem.
    std::string problem;
    std::string host; ///< Empty for the app, and for a host that is in no fleet.

    static Answer of(const control::Reply& reply, const std::string& host = "");

    /// Null if it is missing.
    [[nodiscard]] Json field(const char* key) const { return value.value(key, Json()); }
    /// Empty if it is missing, or is no list.
    [[nodiscard]] Json list(const char* key) const;
    [[nodiscard]] std::int64_t count(const char* key) const;
    /// Its own problem, and those that it lists, each with the host's name.
    [[nodiscard]] std::vector<std::string> problems() const;
};

/// Of the lists under `key`, the jobs with the highest number under `by`, that one first.
std::vector<Json> merge_lists(const std::vector<Answer>& answers, const char* key, const char* by);

/// A number that a job has, or 0.
double number_in(const Json& job, const char* key);

} // namespace drover::jobs

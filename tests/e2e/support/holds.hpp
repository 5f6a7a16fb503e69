#pragma once

#include "support/site.hpp"

namespace e2e {

constexpr const char* charge_class = "App\\Jobs\\ChargeTask";

/// A request for `count` jobs of that class, numbered from ID-0.
inline Json charges(const std::string& id, int count, Json request = Json::object()) {
    request.update({{"id", id}, {"kind", "Charge"}, {"count", count}});
    return request;
}

/// The jobs that wait for the app's holds, as status counts them.
inline long held_jobs(const Json& app) {
    long jobs = 0;
    for (const Json& hold : app.at("holds"))
        jobs += hold.at("jobs").get<long>();
    return jobs;
}

/// The most of these starts that any stretch of `period` holds.
inline long most_within(const Jobs& starts, double period) {
    std::multiset<double> times;
    for (const Json& start : starts)
        times.insert(start.at("at").get<double>());
    long most = 0;
    for (auto first = times.begin(); first != times.end(); ++first)
        most = std::max(most, std::distance(first, times.lower_bound(*first + period)));
    return most;
}

} // namespace e2e

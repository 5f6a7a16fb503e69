#include "policy/deploy/verdict.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace drover::policy {
namespace {

constexpr int record_length = 64;
constexpr std::size_t record_limit = 500;

/// A class that fails more often than this was failing already.
constexpr double highest_usual_share = 0.25;
/// However clean its record, a class is taken to fail this often.
constexpr double lowest_usual_share = 0.01;
/// A record is too short to tell a lower share of failures from none.
constexpr double lowest_blamed_share = 0.1;
/// Well below that, so that luck seldom ends the blame of code that has not changed.
constexpr double highest_healthy_share = 0.04;

/// While a watch runs, it takes this many failures, and odds of no more than this that they are chance.
constexpr std::int64_t fewest_failures = 3;
constexpr double odds_during_watch = 0.001;
constexpr double odds_at_end = 0.06;

TrackRecord& record_for(TrackRecords& records, const std::string& job_class) {
    if (records.size() >= record_limit && !records.contains(job_class))
        records.erase(
            std::ranges::min_element(records, {}, [](const auto& entry) { return entry.second.last_at; }));
    return records[job_class];
}

void append_record(TrackRecord& record, const TrackRecord& later) {
    const std::uint64_t kept = later.attempts >= record_length ? 0 : record.failures << later.attempts;
    record = {kept | later.failures, std::min(record_length, record.attempts + later.attempts), later.last_at,
              later.failures == 0 ? record.last_error : later.last_error,
              record.has_passed || later.has_passed};
}

/// The exception's class. Its message may differ from job to job.
std::string kind_of_error(const std::string& error) {
    return error.substr(0, std::min<std::size_t>(error.find(':'), 100));
}

/// A short record says little, so it is given a part of a failure.
double usual_share(const TrackRecord& record) {
    const double failures = std::popcount(record.failures);
    // The record is a sample, so the true share may well lie one standard deviation higher.
    return std::max(lowest_usual_share, (failures + std::sqrt(failures) + 0.1) / (record.attempts + 1));
}

/// An upper bound on the odds that chance gives this many failures or more: Chernoff's for a binomial.
double odds_of(const WatchedClass& seen, double share) {
    const auto attempts = static_cast<double>(seen.passed + seen.failed);
    const double seen_share = static_cast<double>(seen.failed) / attempts;
    if (seen_share <= share)
        return 1;
    double divergence = seen_share * std::log(seen_share / share);
    if (seen.passed > 0)
        divergence += (1 - seen_share) * std::log((1 - seen_share) / (1 - share));
    return std::exp(-attempts * divergence);
}

bool is_worse(const WatchedClass& seen, double share, bool is_over) {
    if (static_cast<double>(seen.failed) <
        lowest_blamed_share * static_cast<double>(seen.passed + seen.failed))
        return false;
    // Over very many attempts even a slight rise is sure, but it is no reason to go back.
    const double tolerated = std::min(2 * share, share + 0.1);
    if (seen.failed >= fewest_failures && odds_of(seen, tolerated) < odds_during_watch)
        return true;
    return is_over && seen.failed > seen.passed && odds_of(seen, share) < odds_at_end;
}

} // namespace

std::string record_name(const std::string& job_class) {
    const bool is_closure = job_class.ends_with(')') && job_class.find("Closure (") != std::string::npos;
    const auto line = job_class.rfind(':');
    return is_closure && line != std::string::npos ? job_class.substr(0, line) + ":*)" : job_class;
}

void add_attempt(TrackRecords& records, const std::string& job_class, const AttemptEnd& end) {
    const bool failed = end.ending == Ending::failed;
    append_record(record_for(records, job_class), {.failures = failed ? 1U : 0U,
                                                   .attempts = 1,
                                                   .last_at = end.at,
                                                   .last_error = kind_of_error(end.error),
                                                   .has_passed = !failed});
}

void append_records(TrackRecords& records, const TrackRecords& later) {
    for (const auto& [job_class, record] : later)
        append_record(record_for(records, job_class), record);
}

bool used_to_pass(const TrackRecords& before, const std::string& job_class, const std::string& error) {
    const auto found = before.find(job_class);
    if (found == before.end())
        return false;
    const TrackRecord& record = found->second;
    const bool last_two_failed = (record.failures & 3U) == 3U;
    const bool last_three_failed = (record.failures & 7U) == 7U;
    if (last_three_failed || (last_two_failed && !error.empty() && kind_of_error(error) == record.last_error))
        return false;
    return std::popcount(record.failures) <= highest_usual_share * record.attempts;
}

bool is_healthy(const TrackRecords& before, const std::string& job_class, const TrackRecord& record) {
    const bool last_failed = (record.failures & 1U) != 0;
    const double share_before = before.contains(job_class) ? usual_share(before.at(job_class)) : 0;
    const double healthy_share = std::max(highest_healthy_share, share_before);
    return !last_failed && std::popcount(record.failures) < healthy_share * record.attempts;
}

std::vector<std::string> classes_to_blame(const TrackRecords& before,
                                          const std::map<std::string, WatchedClass>& watched, bool is_over) {
    std::vector<std::string> blamed;
    std::vector<std::string> failing;
    WatchedClass all;
    double expected_failures = 0;
    for (const auto& [job_class, seen] : watched) {
        if (!used_to_pass(before, job_class, seen.error))
            continue;
        const double share = usual_share(before.at(job_class));
        if (is_worse(seen, share, is_over))
            blamed.push_back(job_class);
        if (seen.failed > 0)
            failing.push_back(job_class);
        all.passed += seen.passed;
        all.failed += seen.failed;
        expected_failures += share * static_cast<double>(seen.passed + seen.failed);
    }
    if (!blamed.empty() || failing.empty())
        return blamed;

    // A release that breaks every class may fail each only once.
    const double share_of_all = expected_failures / static_cast<double>(all.passed + all.failed);
    return is_worse(all, share_of_all, false) ? failing : blamed;
}

} // namespace drover::policy

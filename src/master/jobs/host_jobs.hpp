#pragma once

#include "jobs/history/searches.hpp"
#include "jobs/store_requests.hpp"
#include "workers/supervisor.hpp"

namespace drover::master {

/// Answers for what only this host knows: its running jobs and its history. Its own master asks, and so do
/// the other hosts of a fleet. A question is a request's options, with one of these as its `question`:
///
/// - `running`, `ended`: `jobs` and `more` or, with `by`, counts.
/// - `show`: the job as `running`, or null; its `attempts`; and `problems`.
/// - `cancel`: a `message`, or null if the job does not run here. `caller` is who has asked.
///
/// Hosts of different versions exchange these, so keys may only be added.
class HostJobs {
public:
    using Answer = std::function<void(const control::Reply&)>;

    HostJobs(const policy::Host& host, workers::Supervisor& workers, const bridge::RuntimeDirectory& runtime,
             const jobs::Recorder& recorder, jobs::HistorySearches& searches,
             jobs::StoreRequests& store_requests)
        : host_(host), workers_(workers), runtime_(runtime), recorder_(recorder), searches_(searches),
          store_requests_(store_requests) {}

    /// Throws control::CommandError.
    void ask(const std::string& app, const jobs::Options& question, const Answer& answer);

    /// As the app's fleet knows this host.
    [[nodiscard]] std::string host_name(const std::string& app) const;

private:
    struct RunningJob {
        const workers::WorkerProcess* worker = nullptr; ///< Valid only until the master's loop goes on.
        jobs::JobFacts facts;
        Json summary;
    };

    /// Those that pass all filters but the search, the longest running first.
    std::vector<RunningJob> running_jobs(const std::string& app, const jobs::Query& query);
    [[nodiscard]] RunningJob running_job(const workers::WorkerProcess& worker) const;
    void list_running(const std::string& app, const jobs::Options& question, const Answer& answer);
    static Json result_of(const std::vector<RunningJob>& running, const jobs::Query& query);

    void search_history(const std::string& app, const jobs::Options& question, const Answer& answer);
    void show(const std::string& app, const jobs::Options& question, const Answer& answer);
    void add_attempts(const std::string& app, const std::string& id, Json found, const Answer& answer);
    void cancel(const std::string& app, const jobs::Options& question, const Answer& answer);

    const policy::Host& host_;
    workers::Supervisor& workers_;
    const bridge::RuntimeDirectory& runtime_;
    const jobs::Recorder& recorder_;
    jobs::HistorySearches& searches_;
    jobs::StoreRequests& store_requests_;
};

} // namespace drover::master

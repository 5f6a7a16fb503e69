#pragma once

#include "fleet/questions.hpp"
#include "jobs/answers.hpp"
#include "master/jobs/host_jobs.hpp"

namespace drover::master {

/// The options that tell the app's PHP where the waiting jobs are.
jobs::Options queues_of(const policy::App& app);

/// Finds an app's jobs wherever they are. The app's PHP has the waiting and the failed ones. Each host of its
/// fleet has those that run there, and its own history. An answer lists as `problems` why it may be
/// incomplete, and as `silent_hosts` those that did not answer.
class JobFinder {
public:
    struct Search {
        std::string app;
        jobs::Options options; ///< They have been checked.
        std::function<void(const control::Reply&)> answer;
        std::function<bool()> is_wanted;
    };

    JobFinder(const policy::Host& host, HostJobs& host_jobs, jobs::StoreRequests& store_requests,
              fleet::Questions& questions)
        : host_(host), host_jobs_(host_jobs), store_requests_(store_requests), questions_(questions) {}

    void list(const Search& search);
    void count(const Search& search);
    void show(const Search& search);
    /// On whichever host the job runs.
    void cancel(const Search& search);

private:
    struct Answers {
        std::vector<jobs::Answer> given;
        std::vector<std::string> silent_hosts;

        /// Adds `problems` and `silent_hosts` to the result.
        [[nodiscard]] control::Reply reply_with(Json result) const;
        [[nodiscard]] bool have_all_failed() const;
        [[nodiscard]] control::Reply failure() const;
    };
    using OnAnswers = std::function<void(Answers)>;

    void ask_this_host(const Search& search, const char* question, const OnAnswers& on_answers);
    void ask_other_hosts(const Search& search, const char* question, Answers so_far,
                         const OnAnswers& on_answers);
    void ask_all_hosts(const Search& search, const char* question, const OnAnswers& on_answers);
    void ask_app(const Search& search, const char* command,
                 const std::function<void(jobs::Answer)>& on_answer);

    void list_ended(const Search& search);
    void list_waiting(Search search, Answers answers, std::vector<Json> page, std::size_t skip);
    /// Asks the app too, unless the job runs or has succeeded.
    void show_stored(const Search& search, Answers answers);
    void show_found(const Search& search, const Answers& answers);

    const policy::Host& host_;
    HostJobs& host_jobs_;
    jobs::StoreRequests& store_requests_;
    fleet::Questions& questions_;
};

} // namespace drover::master

#pragma once

#include <list>

#include "control/protocol.hpp"
#include "jobs/history/recorder.hpp"

namespace drover::jobs {

/// Has the history searched, each time by a process of its own, so that the master never waits for the disk.
class HistorySearches {
public:
    using Answer = std::function<void(const control::Reply&)>;

    HistorySearches(Recorder& recorder, os::Reaper& reaper) : recorder_(recorder), reaper_(reaper) {}

    /// The answer is what search_history() gives, and includes every attempt that has ended by now. Throws
    /// control::CommandError.
    void ask(const std::string& app, const Options& options, Answer answer);
    void drop_all() { tasks_.clear(); }

private:
    struct Task {
        std::int64_t number = 0;
        std::string app;
        Options options;
        Answer answer;
        bool may_start = false; ///< Once the last batch is in the file.
        os::Fd result;
        std::optional<os::Timer> deadline;
        std::optional<os::Child> process;

        [[nodiscard]] bool is_by_id() const { return options.contains("ids"); }
    };

    void start_next();
    void start(std::list<Task>::iterator task);
    void finish(std::list<Task>::iterator task, const control::Reply& reply);

    Recorder& recorder_;
    os::Reaper& reaper_;
    std::list<Task> tasks_;
    std::int64_t last_number_ = 0;
};

} // namespace drover::jobs

#pragma once

#include <list>

#include "bridge/store_request.hpp"
#include "control/protocol.hpp"
#include "os/ticker.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::jobs {

/// What came of a request to an app.
struct StoreAnswer {
    std::string text;    ///< The app's, so nothing in it is trusted.
    std::string failure; ///< How its process ended, unless that was with 0.

    /// Whether the text is only the last report of its progress.
    [[nodiscard]] bool is_unfinished() const { return text.starts_with(R"({"unfinished")"); }
    [[nodiscard]] control::Reply reply() const;
};

/// Lines up the requests about each app's waiting jobs, failed jobs and batches, and prunes the last two.
/// Each request is a PHP process that boots the app, answers in JSON, and exits.
class StoreRequests {
public:
    enum class Access { read, write };

    struct Request {
        std::string app;
        std::string command;
        std::map<std::string, std::string> options; ///< They go to the app as they are.
        Access access = Access::read;
        std::function<void(const StoreAnswer&)> on_answer;
        /// Once this is false, a read is dropped and a write is asked to stop.
        std::function<bool()> is_wanted = [] { return true; };
        std::string token; ///< Names it to progress_of() and stop().
        os::Fd file;       ///< For the app to read and write.
    };

    StoreRequests(const policy::Host& host, telemetry::EventLog& events, os::Ticker& ticker,
                  os::Reaper& reaper, std::string bridge_script);

    /// These two throw control::CommandError if too many of the app's requests are waiting.
    void require_room(const std::string& app) const;
    void ask(Request request);
    /// The app's last report. Empty before the first, or if there is no such request.
    [[nodiscard]] std::string progress_of(const std::string& app, const std::string& token) const;
    /// It still gets its answer, which says how far it came. False if there is no such request.
    bool stop(const std::string& app, const std::string& token);

    /// Starts the requests whose turn it is, and prunes when that is due.
    void review(Seconds now);
    /// A retry that is cut short can push a job and still keep it as failed.
    [[nodiscard]] bool is_writing() const;
    void drop_all() { tasks_.clear(); }

private:
    struct Task : Request {
        std::unique_ptr<bridge::StoreRequest> process;
        bool must_stop = false;
    };
    struct LastPrune {
        config::Prune settings;
        Seconds at = 0;
    };

    void prune_if_due(const policy::App& app, Seconds now);
    void prune(const std::string& app, const char* command, Seconds age);
    void start(std::list<Task>::iterator task);
    void end_early(std::list<Task>::iterator task);
    void finish(std::list<Task>::iterator task, const StoreAnswer& answer);

    const policy::Host& host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Reaper& reaper_;
    std::string bridge_script_;
    std::list<Task> tasks_;
    std::map<std::string, LastPrune> pruned_;
};

} // namespace drover::jobs

#pragma once

#include <list>

#include "bridge/store_request.hpp"
#include "control/protocol.hpp"
#include "os/ticker.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::jobs {

/// Carries out requests about failed jobs and batches, and prunes both. Each request is a PHP process that
/// boots the app, answers in JSON, and exits.
class FailedJobs {
public:
    enum class Access { read, write };
    using Answer = std::function<void(const control::Reply&)>;

    FailedJobs(const policy::Host& host, telemetry::EventLog& events, os::Ticker& ticker, os::Reaper& reaper,
               std::string bridge_script);

    /// The request's command and options go to the app as they are. Throws control::CommandError.
    void ask(const std::string& app, const control::Request& request, Access access, Answer answer);
    /// Starts the requests whose turn it is, and prunes when that is due.
    void review(Seconds now);
    /// A retry that is cut short can push a job and still keep it as failed.
    [[nodiscard]] bool is_writing() const;
    void drop_all() { tasks_.clear(); }

private:
    struct Task {
        std::string app;
        control::Request request;
        Access access = Access::read;
        Answer answer;
        std::unique_ptr<bridge::StoreRequest> process;
    };
    struct LastPrune {
        config::Prune settings;
        Seconds at = 0;
    };

    void prune_if_due(const policy::App& app, Seconds now);
    void prune(const std::string& app, const char* command, Seconds age);
    void start(std::list<Task>::iterator task);
    void finish(std::list<Task>::iterator task, const control::Reply& reply);

    const policy::Host& host_;
    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    os::Reaper& reaper_;
    std::string bridge_script_;
    std::list<Task> tasks_;
    std::map<std::string, LastPrune> pruned_;
};

} // namespace drover::jobs

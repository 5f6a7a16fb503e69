#pragma once

#include "bridge/channel.hpp"
#include "os/processes/process.hpp"
#include "queues/brokers.hpp"
#include "telemetry/log/output_lines.hpp"

namespace drover::master {

/// What is known of a worker's process, as plain data that an upgrade carries over.
struct WorkerFacts {
    std::string token;
    Account user;
    std::string release;
    os::Process process;        ///< Its pid is 0 until its fork has attached.
    bool is_child = true;       ///< Else an earlier master's, whose end only /proc shows.
    std::string template_token; ///< Empty if it was started the plain way.
    std::string cgroup;
    bool attached = false;
    bool detached = false; ///< Alive without a channel, so its record is all that tells of its job.
    queues::Broker broker;
    bridge::Reservation reservation;
    bridge::Attempt attempt;
    std::string pop_error;
    policy::Reason own_reason = policy::Reason::none;
    std::string last_words;
    std::string why_killed;
    std::vector<os::Process>
        subprocesses; ///< As last seen: one that has detached itself since has no other tie.
};

struct WorkerProcess : WorkerFacts {
    policy::Post post;
    Lines lines;
    std::unique_ptr<Output> output;
    std::unique_ptr<Channel> channel;
    os::Fd record;
    std::shared_ptr<Link> link;

    std::optional<Seconds> channel_closed;
    bool failed_on_timeout = false;
    int session_nice = 0; ///< Until it has been set.
    Seconds looked_at = long_ago;
    Seconds renewed_at = long_ago;
    int renewed_in = 0; ///< Which of the link's connections.
    std::shared_ptr<bool>
        is_reserved; ///< Goes with the reservation, which cancels a renewal that waits its turn.

    /// Set once the process has ended, or will never be. The worker stays until its job's processes have
    /// ended too.
    struct End {
        Seconds at = 0;
        std::string how;
        bool clean = false;
        bool by_signal = false;
        bool unwatched = false; ///< Before this master started, so its pid may have been used again since.
    };
    std::optional<End> end;

    WorkerProcess(WorkerFacts facts, policy::Post its_post, telemetry::Log& log)
        : WorkerFacts(std::move(facts)), post(its_post),
          lines(log, post.app->config.name, post.pool->config.name,
                post.worker->phase == policy::Phase::booting) {}

    [[nodiscard]] bool is_busy() const { return post.worker->phase == policy::Phase::busy; }
};

} // namespace drover::master

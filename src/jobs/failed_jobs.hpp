#pragma once

#include <list>

#include "control/protocol.hpp"
#include "os/processes/child.hpp"

namespace drover::master {

/// Requests about failed jobs and batches. For each, a PHP process boots the app, answers in JSON, and exits.
class Clerks {
public:
    using Answer = std::function<void(const control::Reply&)>;

    explicit Clerks(Context& context) : context_(context) {}

    [[nodiscard]] static bool reads(const std::string& command);
    [[nodiscard]] static bool writes(const std::string& command);

    /// Throws Refusal.
    void ask(const std::string& app, const control::Request& request, Answer answer);
    /// Starts those whose turn it is, and prunes when that is due.
    void review(Seconds now);
    /// A retry that is cut short can push a job and still keep it as failed.
    [[nodiscard]] bool is_writing() const;
    void drop_all() { tasks_.clear(); }

private:
    struct Task {
        std::string app;
        control::Request request;
        Answer answer;
        os::Fd result;
        std::unique_ptr<Errand> errand;
    };

    void prune(const policy::App& app, const char* command, Seconds age);
    void start(std::list<Task>::iterator task);
    void ended(std::list<Task>::iterator task, const std::string& failure);

    Context& context_;
    std::list<Task> tasks_;
    std::map<std::string, std::pair<config::Prune, Seconds>> pruned_;
};

} // namespace drover::master

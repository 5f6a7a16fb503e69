#pragma once

#include "master/context.hpp"
#include "os/processes/process.hpp"
#include "policy/programs.hpp"
#include "telemetry/log/output_lines.hpp"

namespace drover::master {

/// What is known of a program's process, as plain data that an upgrade carries over.
struct ProgramFacts {
    std::string program;
    int instance = 0;
    std::string token;
    std::string release; ///< Of its app, if it has one.
    os::Process process;
    bool is_child = true;           ///< Else an earlier master's.
    std::optional<int> wait_status; ///< Once it has ended. The rest of its session may live on.
    bool killed = false;
};

/// The processes of `programs`. Each leads a session, and has ended when all of that session has.
class Programs {
public:
    struct Running : ProgramFacts {
        Lines lines;
        std::unique_ptr<Output> output;
    };

    explicit Programs(Context& context) : context_(context) {}

    void review(Seconds now);
    void reaped(pid_t pid, int wait_status);
    /// Has what an earlier master left running replaced, so that no program runs twice.
    void adopt_survivors();
    /// `output` may be empty.
    Running& adopt(const ProgramFacts& facts, os::Fd output);

    [[nodiscard]] const auto& running() const { return running_; }

    policy::Programs state;

private:
    void start(const policy::ProgramOrder& order);
    void send_signal(Running& running, int signal, bool to_all);
    bool has_ended(Running& running);
    void report_end(Running& running, Seconds now);

    Context& context_;
    std::map<std::pair<std::string, int>, Running> running_;
};

} // namespace drover::master

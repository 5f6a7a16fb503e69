#include "os/processes/child.hpp"

#include <csignal>

#include <sys/wait.h>

#include "base/text.hpp"

namespace drover::os {
namespace {

constexpr std::size_t kept_output_limit = 2000;

} // namespace

std::optional<int> Exit::code() const {
    return WIFEXITED(wait_status) ? std::optional(WEXITSTATUS(wait_status)) : std::nullopt;
}

std::optional<int> Exit::signal() const {
    return WIFSIGNALED(wait_status) ? std::optional(WTERMSIG(wait_status)) : std::nullopt;
}

std::string Exit::failure() const {
    if (is_success())
        return "";
    auto text = why_killed.empty() ? describe() : why_killed;
    if (!trim(output).empty())
        text.append(": ").append(trim(output));
    return text;
}

Child::Child(Reaper& reaper, Command command, Options options)
    : reaper_(reaper), options_(std::move(options)) {
    OutputEnds pipe;
    if (command.output < 0) {
        pipe = make_output_pipe();
        command.output = pipe.writer.get();
        output_ = std::make_unique<OutputReader>(reaper.loop(), std::move(pipe.reader),
                                                 [this](pid_t, std::string_view bytes) { printed(bytes); });
    }
    if (options_.time_limit > 0) {
        deadline_.emplace(reaper.loop(), [this] {
            exit_.timed_out = true;
            kill("did not end in " + format_duration(options_.time_limit));
        });
        deadline_->start(options_.time_limit);
    }
    pid_ = spawn(command);
    reaper_.children_[pid_] = this;
}

Child::Child(Reaper& reaper, pid_t pid, Options options)
    : reaper_(reaper), options_(std::move(options)), pid_(pid) {
    reaper_.children_[pid_] = this;
}

Child::~Child() {
    if (is_reaped_)
        return;
    reaper_.children_.erase(pid_);
    switch (options_.on_destroy) {
    case OnDestroy::kill_group:
        kill_group();
        break;
    case OnDestroy::kill:
        send_signal(SIGKILL);
        break;
    case OnDestroy::leave_running:
        return;
    }
    reaper_.killed_.insert(pid_);
}

void Child::send_signal(int signal) const {
    // To kill(), a pid of 0 or less stands for whole groups.
    if (!is_reaped_ && pid_ > 0)
        ::kill(pid_, signal);
}

void Child::kill(const std::string& why) {
    exit_.why_killed = why;
    kill_group();
}

void Child::kill_group() const {
    if (!is_reaped_ && pid_ > 0)
        ::kill(-pid_, SIGKILL);
    // It may not have made its own group yet.
    send_signal(SIGKILL);
}

void Child::drain_output() {
    if (output_)
        output_->drain();
}

void Child::printed(std::string_view bytes) {
    if (options_.on_output)
        options_.on_output(bytes);
    else
        exit_.output += bytes.substr(0, kept_output_limit - exit_.output.size());
}

void Child::before_reaping() const {
    if (options_.kill_group_on_exit)
        kill_group();
}

void Child::reaped(int wait_status) {
    is_reaped_ = true;
    deadline_.reset();
    drain_output();
    exit_.wait_status = wait_status;
    // These are copies, because the callback may destroy this object.
    const auto on_exit = options_.on_exit;
    const Exit exit = exit_;
    if (on_exit)
        on_exit(exit);
}

} // namespace drover::os

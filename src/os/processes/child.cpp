#include "os/processes/child.hpp"

#include <csignal>

#include <sys/mman.h>

#include "base/text.hpp"
#include "os/files.hpp"

namespace drover::master {

Errand::Errand(Context& context, os::Command command, Seconds limit, OnEnd on_end)
    : context_(context), on_end_(std::move(on_end)),
      deadline_(context.loop, [this, limit] { kill("did not end in " + format_duration(limit)); }) {
    auto [ours, theirs] = make_output_pipe();
    output_ = std::make_unique<Output>(context.loop, std::move(ours), [this](pid_t, std::string_view bytes) {
        text_ += bytes.substr(0, 1000 - text_.size());
    });
    command.output = theirs.get();
    pid_ = os::spawn(command);
    context.on_exit[pid_] = [this](int wait_status) { ended(wait_status); };
    if (limit > 0)
        deadline_.start(limit);
}

Errand::~Errand() {
    kill("");
    context_.on_exit.erase(pid_);
}

void Errand::kill(const std::string& why) {
    if (pid_ == 0)
        return;
    why_killed_ = why;
    // Unreaped, its pid is still its own. It may not have made its session yet.
    ::kill(-pid_, SIGKILL);
    ::kill(pid_, SIGKILL);
}

void Errand::ended(int wait_status) {
    pid_ = 0;
    output_->drain();
    const auto words = trim(text_).empty() ? "" : ": " + std::string(trim(text_));
    const auto on_end = on_end_;
    on_end(wait_status == 0 ? ""
                            : (why_killed_.empty() ? os::describe_exit(wait_status) : why_killed_) + words);
}

os::Command own_command(const std::vector<std::string>& arguments, int input) {
    os::Command command{
        .argv = {"drover"}, .env = os::own_environment(), .input = input, .program = "/proc/self/exe"};
    command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
    std::erase_if(command.env, [](const auto& entry) { return entry.first != "LD_LIBRARY_PATH"; });
    return command;
}

os::Fd memory_file(std::string_view content) {
    const std::string what = "create a file in memory";
    os::Fd fd(os::check(memfd_create("drover", MFD_CLOEXEC), what));
    os::write_all(fd.get(), content, what);
    lseek(fd.get(), 0, SEEK_SET);
    return fd;
}

} // namespace drover::master

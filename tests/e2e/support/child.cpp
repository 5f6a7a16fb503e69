#include "support/child.hpp"

#include <csignal>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/processes/process.hpp"

namespace e2e {

bool eventually(const std::function<bool()>& condition, double limit) {
    const double began = os::now();
    while (!condition()) {
        const double waited = os::now() - began;
        if (waited > limit)
            return false;
        usleep(waited < 0.2 ? 5'000 : 25'000);
    }
    return true;
}

bool contains(const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
}

long count_in(const std::string& text, const std::string& part) {
    long count = 0;
    for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + part.size()))
        ++count;
    return count;
}

std::string variable(const char* name, const std::string& otherwise) {
    const char* value = std::getenv(name);
    return value && *value ? value : otherwise;
}

void put(const std::string& path, const std::string& content) {
    os::write_file(path, content, 0755);
}

bool is_alive(int pid) {
    const auto process = os::find_process(pid);
    return process && !process->zombie;
}

Child::Child(os::Command command) {
    if (command.output < 0) {
        output_ = os::Fd(os::check(memfd_create("output", MFD_CLOEXEC), "create a file"));
        fcntl(output_.get(), F_SETFL, O_APPEND);
        command.output = output_.get();
    }
    command.env.merge(os::own_environment());
    pid_ = os::spawn(command);
}

Child::~Child() {
    signal(SIGKILL);
    if (!status_)
        waitpid(pid_, nullptr, 0);
}

void Child::signal(int number) {
    if (!has_exited())
        kill(pid_, number);
}

bool Child::has_exited() {
    if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_)
        status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return status_.has_value();
}

int Child::wait(double limit) {
    eventually([this] { return has_exited(); }, limit);
    return status_.value_or(-1);
}

std::string Child::text() const {
    return output_ ? os::read_file(output_.get(), 1 << 28) : "";
}

Result run(const Words& words, const std::string& directory) {
    Child child({.argv = words, .directory = directory});
    return {child.wait(), child.text()};
}

} // namespace e2e

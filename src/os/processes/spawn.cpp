#include "os/processes/spawn.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <optional>

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "os/fd.hpp"
#include "os/files.hpp"
#include "os/processes/signals.hpp"

namespace drover::os {
namespace {

/// As in a shell, the exit status of a child that could not execute its program.
constexpr int cannot_execute_status = 127;
/// The number that Command::extra has in the child.
constexpr int extra_descriptor = 3;

std::optional<rlimit> inherited_limit;

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (const auto& word : words)
        pointers.push_back(const_cast<char*>(word.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

// The next two functions run between fork and exec. They must not allocate, because another thread may have
// held the allocator's lock at the fork.
void exit_if_failed(long result, const char* what, const std::string& subject) {
    if (result >= 0)
        return;
    const char* reason = strerrordesc_np(errno);
    for (const char* part : {"cannot ", what, subject.c_str(), ": ", reason, "\n"}) {
        if (write(STDERR_FILENO, part, std::strlen(part)) < 0)
            break;
    }
    _exit(cannot_execute_status);
}

[[noreturn]] void set_up_and_exec(const Command& command, const std::string& program, char** argv,
                                  char** envp) {
    for (int number = 1; number < NSIG; ++number)
        static_cast<void>(std::signal(number, SIG_DFL));
    setsid();
    exit_if_failed(dup2(command.output, STDOUT_FILENO), "set up its output", {});
    exit_if_failed(dup2(command.output, STDERR_FILENO), "set up its output", {});
    if (command.input < 0) {
        close(STDIN_FILENO); // Closing it first lets the open succeed even at the descriptor limit.
        exit_if_failed(open("/dev/null", O_RDONLY), "set up its input", {});
    } else {
        exit_if_failed(dup2(command.input, STDIN_FILENO), "set up its input", {});
    }
    // The second may have the number that the first is about to get.
    const int second_extra = command.second_extra == extra_descriptor
                                 ? fcntl(extra_descriptor, F_DUPFD_CLOEXEC, extra_descriptor + 2)
                                 : command.second_extra;
    int first_to_close = extra_descriptor;
    for (const int fd : {command.extra, second_extra}) {
        if (fd < 0)
            break;
        exit_if_failed(dup2(fd, first_to_close), "pass a descriptor", {});
        exit_if_failed(fcntl(first_to_close, F_SETFD, 0), "pass a descriptor", {});
        ++first_to_close;
    }
    // Our own descriptors close on exec in any case. This also closes those that we inherited, and releases
    // the master's lock sooner.
    syscall(SYS_close_range, first_to_close, ~0U, 0);
    if (inherited_limit)
        setrlimit(RLIMIT_NOFILE, &*inherited_limit);
    if (const Account* user = command.user; user && user->uid != geteuid()) {
        exit_if_failed(setgroups(user->groups.size(), user->groups.data()), "take the groups of ",
                       user->name);
        exit_if_failed(setgid(user->gid), "take the group of ", user->name);
        exit_if_failed(setuid(user->uid), "become the user ", user->name);
    }
    // This comes after setuid(), which would clear it.
    prctl(PR_SET_PDEATHSIG, command.orphan_signal);
    if (command.umask >= 0)
        umask(static_cast<mode_t>(command.umask));
    exit_if_failed(chdir(command.directory.c_str()), "enter ", command.directory);
    if (!command.must_read.empty())
        exit_if_failed(access(command.must_read.c_str(), R_OK), "read, as the app's user, ",
                       command.must_read);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    // A bare name that the PATH lacks must not be taken for a file in the working directory.
    if (program.find('/') == std::string::npos)
        errno = ENOENT;
    else
        execve(program.c_str(), argv, envp);
    exit_if_failed(-1, "execute ", program);
    _exit(cannot_execute_status);
}

} // namespace

pid_t spawn(const Command& command) {
    const auto program =
        !command.program.empty()
            ? command.program
            : find_program(command.argv.at(0), command.env, command.directory).value_or(command.argv[0]);
    std::vector<std::string> variables;
    for (const auto& [name, value] : command.env)
        variables.push_back(fmt::format("{}={}", name, value));
    auto argv = pointers_to(command.argv);
    auto envp = pointers_to(variables);
    // libuv's handlers write to a pipe that the child shares until it has reset them.
    const BlockedSignals blocked;
    const pid_t pid = check(fork(), "fork");
    if (pid == 0)
        set_up_and_exec(command, program, argv.data(), envp.data());
    return pid;
}

Command own_command(const std::vector<std::string>& arguments, int input) {
    Command command{
        .argv = {"drover"}, .env = own_environment(), .input = input, .program = "/proc/self/exe"};
    command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
    std::erase_if(command.env, [](const auto& entry) { return entry.first != "LD_LIBRARY_PATH"; });
    return command;
}

Environment own_environment() {
    Environment env;
    for (char** entry = environ; *entry; ++entry) {
        const std::string_view text = *entry;
        if (const auto equals = text.find('='); equals != std::string_view::npos)
            env.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    return env;
}

void raise_descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    inherited_limit = inherited_limit.value_or(limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

std::uint64_t children_descriptor_limit() {
    return inherited_limit ? inherited_limit->rlim_cur : 0;
}

void set_children_descriptor_limit(std::uint64_t limit) {
    if (inherited_limit && limit > 0)
        inherited_limit->rlim_cur = std::min<rlim_t>(limit, inherited_limit->rlim_max);
}

void require_spare_descriptors(int any, const std::string& what, std::size_t count) {
    std::vector<Fd> spare(count);
    for (auto& fd : spare)
        fd = Fd(check(fcntl(any, F_DUPFD_CLOEXEC, 0), what));
}

std::string describe_exit(int wait_status) {
    if (WIFEXITED(wait_status))
        return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
    const char* name = sigabbrev_np(WTERMSIG(wait_status));
    return name ? fmt::format("killed by SIG{}", name)
                : fmt::format("killed by signal {}", WTERMSIG(wait_status));
}

} // namespace drover::os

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

std::optional<rlimit> inherited_limit;

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (const auto& word : words)
        pointers.push_back(const_cast<char*>(word.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

// From here to exec, other threads' locks may be held for ever: nothing allocates.
void step(long result, const char* what, const std::string& subject) {
    if (result >= 0)
        return;
    const char* reason = strerrordesc_np(errno);
    for (const char* part : {"cannot ", what, subject.c_str(), ": ", reason, "\n"}) {
        if (write(STDERR_FILENO, part, std::strlen(part)) < 0)
            break;
    }
    _exit(127);
}

[[noreturn]] void become(const Command& command, const std::string& program, char** argv, char** envp) {
    for (int number = 1; number < NSIG; ++number)
        static_cast<void>(std::signal(number, SIG_DFL));
    setsid();
    step(dup2(command.output, STDOUT_FILENO), "set up its output", {});
    step(dup2(command.output, STDERR_FILENO), "set up its output", {});
    if (command.input < 0)
        close(STDIN_FILENO); // which frees a descriptor even when we have none left
    step(command.input < 0 ? open("/dev/null", O_RDONLY) : dup2(command.input, STDIN_FILENO),
         "set up its input", {});
    if (command.extra >= 0)
        step(dup2(command.extra, 3) < 0 ? -1 : fcntl(3, F_SETFD, 0), "pass a descriptor", {});
    // Ours close on exec in any case. This is for those that we inherited, and frees the lock sooner.
    syscall(SYS_close_range, command.extra < 0 ? 3 : 4, ~0U, 0);
    if (inherited_limit)
        setrlimit(RLIMIT_NOFILE, &*inherited_limit);
    if (const Account* user = command.user; user && user->uid != geteuid()) {
        step(setgroups(user->groups.size(), user->groups.data()), "take the groups of ", user->name);
        step(setgid(user->gid), "take the group of ", user->name);
        step(setuid(user->uid), "become the user ", user->name);
    }
    // Only now, since a change of user would clear it.
    prctl(PR_SET_PDEATHSIG, command.orphan_signal);
    if (command.umask >= 0)
        umask(static_cast<mode_t>(command.umask));
    step(chdir(command.directory.c_str()), "enter ", command.directory);
    if (!command.must_read.empty())
        step(access(command.must_read.c_str(), R_OK), "read, as the app's user, ", command.must_read);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    // A bare name that the PATH lacks must not be taken for a file in the working directory.
    errno = ENOENT;
    const bool is_path = program.find('/') != std::string::npos;
    step(is_path ? execve(program.c_str(), argv, envp) : -1, "execute ", program);
    _exit(127);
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
        become(command, program, argv.data(), envp.data());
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

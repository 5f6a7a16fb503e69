#include "setup/inquiry.hpp"

#include <csignal>
#include <filesystem>

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "bridge/command.hpp"
#include "config/app_user.hpp"
#include "os/clock.hpp"
#include "os/fd.hpp"
#include "os/files.hpp"
#include "os/users.hpp"
#include "setup/inquiry_files.hpp"

namespace drover::setup {
namespace {

constexpr Bytes output_limit = 16 * megabyte;

/// The code and the question arrive on standard input, so there is no file to share and nothing shows in ps.
constexpr const char* loader = "$drover = json_decode(stream_get_contents(STDIN), true);"
                               "array_map(fn ($code) => eval(substr($code, 5)), $drover['files']);"
                               "Drover\\Setup\\Inquiry::answer($drover['question'], $drover['limit']);";

os::Fd memory_file() {
    return os::Fd(os::check(memfd_create("inquiry", MFD_CLOEXEC), "create a file in memory"));
}

Bytes size_of(const os::Fd& file) {
    struct stat info {};
    fstat(file.get(), &info);
    return info.st_size;
}

/// Leaves the process to be reaped, so that its group's number stays ours.
bool has_ended(pid_t pid) {
    siginfo_t info{};
    return waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

/// As the user typed it, or as the shell has it, because a symlink such as `current` must stay one.
std::string lasting_path(const std::string& directory) {
    namespace fs = std::filesystem;
    std::error_code unreadable;
    const char* shells = std::getenv("PWD");
    const fs::path here =
        shells && *shells == '/' && fs::equivalent(shells, ".", unreadable) ? shells : fs::current_path();
    auto path = (here / directory / "").lexically_normal().parent_path();
    if (!fs::equivalent(path, directory, unreadable))
        path = os::resolve(directory);
    const auto link = path.parent_path().parent_path() / "current";
    return fs::is_symlink(link, unreadable) && fs::equivalent(link, path, unreadable) ? link : path;
}

Account user_for(const std::string& directory) {
    const auto owner = config::owner_of_app(directory);
    if (owner.account)
        return *owner.account;
    if (geteuid() == 0)
        throw Refusal(
            fmt::format("{}, so it is not clear who should boot the app; run this as the app's user, "
                        "as with `sudo -u USER`",
                        owner.reason));
    return os::account_of(geteuid(), getegid());
}

} // namespace

Json inquire(const config::Launch& launch, const Json& question, Seconds limit) {
    const auto failure = [](const std::string& text) { return Json{{"error", text}}; };
    if (geteuid() != 0 && geteuid() != launch.user.uid)
        return failure(fmt::format("only root or {} can boot this app", launch.user.name));
    Json files = Json::array();
    for (const auto& file : inquiry_files())
        files.push_back(file.content);
    const auto request = to_line({{"files", files}, {"question", question}, {"limit", limit}});
    const auto exchange = memory_file();
    const auto output = memory_file();
    os::write_all(exchange.get(), request, "write a question");
    lseek(exchange.get(), 0, SEEK_SET);

    // With a worker's PHP, settings and variables, so that it sees what a worker would.
    auto command = bridge::worker_command(launch, "-r", "", {loader});
    command.env.erase(bridge::token_variable);
    command.must_read = launch.directory + "/artisan";
    command.input = exchange.get();
    command.output = output.get();
    const pid_t pid = os::spawn(command);
    const Seconds began = os::now();
    std::string cut_short;
    while (cut_short.empty() && !has_ended(pid)) {
        if (limit > 0 && os::now() - began > limit)
            cut_short = fmt::format("no answer within {}", format_duration(limit));
        else if (size_of(output) + size_of(exchange) > output_limit)
            cut_short = fmt::format("it printed more than {}", format_size(output_limit));
        usleep(10'000);
    }
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
    int status = 0;
    waitpid(pid, &status, 0);
    if (!cut_short.empty())
        return failure(cut_short);

    const auto written = os::read_file(exchange.get(), output_limit);
    Json answer = Json::parse(written.substr(std::min(written.size(), request.size())), nullptr, false);
    if (answer.is_object())
        return answer;
    // Only a failed start is quoted: what the app prints may hold secrets.
    if (WIFEXITED(status) && WEXITSTATUS(status) == 127)
        return failure(std::string(trim(os::read_file(output.get(), 500))));
    return failure(fmt::format("PHP {} without an answer", os::describe_exit(status)));
}

Newcomer::Newcomer(const std::string& directory, const std::string& php)
    : launch{.directory = lasting_path(directory), .php = {php}} {
    if (std::error_code unreadable; !std::filesystem::exists(launch.directory + "/artisan", unreadable))
        throw Refusal(fmt::format("there is no artisan in {}; name the app's directory", launch.directory));
    if (printable(launch.directory) != launch.directory)
        throw Refusal("the directory's name holds a control character, or is not UTF-8; rename it");
    launch.user = user_for(launch.directory);
    if (!os::find_program(php, {}, launch.directory))
        throw Refusal(
            fmt::format("cannot find the program `{}`; install it, or give its full path as --php", php));
}

Json Newcomer::ask(const Json& question) const {
    auto as_started = launch;
    if (geteuid() != 0)
        as_started.user = os::account_of(geteuid(), getegid());
    Json answer = inquire(as_started, question, config::App().boot_timeout);
    if (answer.contains("error"))
        throw std::runtime_error(fmt::format("{} does not boot as {}: {}", launch.directory,
                                             as_started.user.name, answer.value("error", "")));
    return answer;
}

Item& Newcomer::add_to(Draft& draft) const {
    std::set<std::string> taken;
    const auto name = unique_name(app_name_for(launch.directory), taken);
    Item& app = draft.root.map("apps").map(name);
    app.set("directory", literal(launch.directory));
    if (launch.user.uid == 0)
        draft.note(name, "root owns artisan and storage, so jobs would run as root; set `user`");
    else if (os::find_account(launch.user.name))
        app.set("user", literal(launch.user.name));
    if (launch.php != config::Launch().php)
        app.set_list("php", {literal(launch.php[0])});
    return app;
}

} // namespace drover::setup

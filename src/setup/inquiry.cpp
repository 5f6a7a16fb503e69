#include "setup/inquiry.hpp"

#include <filesystem>

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "bridge/command.hpp"
#include "config/app_user.hpp"
#include "config/environment.hpp"
#include "os/files.hpp"
#include "os/processes/child.hpp"
#include "os/users.hpp"
#include "setup/inquiry_files.hpp"

namespace drover::setup {
namespace {

constexpr Bytes output_limit = 16 * megabyte;

/// The code and the question arrive on standard input, so there is no file to share and nothing shows in ps.
constexpr const char* loader = "$drover = json_decode(stream_get_contents(STDIN), true);"
                               "array_map(fn ($code) => eval(substr($code, 5)), $drover['files']);"
                               "Drover\\Setup\\Inquiry::answer($drover['question'], $drover['limit']);";

Bytes size_of(const os::Fd& file) {
    struct stat info {};
    fstat(file.get(), &info);
    return info.st_size;
}

/// Waits for the command, and kills it once its two files together hold more than the limit.
os::Exit run_to_end(const os::Command& command, const os::Fd& exchange, const os::Fd& output, Seconds limit) {
    constexpr Seconds poll_interval = 0.01;
    os::Loop loop;
    os::Reaper reaper(loop, [] {});
    os::Exit result;
    const auto on_exit = [&](const os::Exit& exit) {
        result = exit;
        loop.stop();
    };
    os::Child child(reaper, command, {.on_exit = on_exit, .time_limit = limit, .kill_group_on_exit = true});
    os::Timer poll_timer(loop, [&] {
        if (size_of(output) + size_of(exchange) > output_limit)
            child.kill(fmt::format("it printed more than {}", format_size(output_limit)));
        reaper.reap(); // whoever started us may have blocked SIGCHLD
        poll_timer.start(poll_interval);
    });
    poll_timer.start(poll_interval);
    loop.run();
    return result;
}

/// An absolute path that stays right after a deploy. It keeps symlinks such as `current`, whether the user
/// typed them or they are in the shell's $PWD.
std::string deploy_stable_path(const std::string& directory) {
    namespace fs = std::filesystem;
    std::error_code unreadable;
    const char* pwd = std::getenv("PWD");
    const bool is_pwd_valid = pwd && *pwd == '/' && fs::equivalent(pwd, ".", unreadable);
    const fs::path here = is_pwd_valid ? pwd : fs::current_path();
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
        throw InputError(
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
    // The answer is written behind the request, in the same file.
    const auto exchange = os::memory_file(request);
    const auto output = os::memory_file();

    // With a worker's PHP, settings and variables, so that it sees what a worker would.
    auto command = bridge::worker_command(launch, "-r", "", {loader});
    command.env.erase(config::token_variable);
    command.must_read = launch.directory + "/artisan";
    command.input = exchange.get();
    command.output = output.get();
    const os::Exit exit = run_to_end(command, exchange, output, limit);
    if (exit.timed_out)
        return failure(fmt::format("no answer within {}", format_duration(limit)));
    if (!exit.why_killed.empty())
        return failure(exit.why_killed);

    const auto written = os::read_file(exchange.get(), output_limit);
    Json answer = Json::parse(written.substr(std::min(written.size(), request.size())), nullptr, false);
    if (answer.is_object())
        return answer;
    // Only a failed start is quoted: what the app prints may hold secrets.
    constexpr int cannot_execute = 127;
    if (exit.code() == cannot_execute)
        return failure(std::string(trim(os::read_file(output.get(), 500))));
    return failure(fmt::format("PHP {} without an answer", exit.describe()));
}

UnconfiguredApp::UnconfiguredApp(const std::string& directory, const std::string& php)
    : launch{.directory = deploy_stable_path(directory), .php = {php}} {
    if (std::error_code unreadable; !std::filesystem::exists(launch.directory + "/artisan", unreadable))
        throw InputError(
            fmt::format("there is no artisan in {}; name the app's directory", launch.directory));
    if (printable(launch.directory) != launch.directory)
        throw InputError("the directory's name holds a control character, or is not UTF-8; rename it");
    launch.user = user_for(launch.directory);
    if (!os::find_program(php, {}, launch.directory))
        throw InputError(
            fmt::format("cannot find the program `{}`; install it, or give its full path as --php", php));
}

Json UnconfiguredApp::ask(const Json& question) const {
    auto as_started = launch;
    if (geteuid() != 0)
        as_started.user = os::account_of(geteuid(), getegid());
    Json answer = inquire(as_started, question, config::App().boot_timeout);
    if (answer.contains("error"))
        throw std::runtime_error(fmt::format("{} does not boot as {}: {}", launch.directory,
                                             as_started.user.name, answer.value("error", "")));
    return answer;
}

Item& UnconfiguredApp::add_to(Draft& draft) const {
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

// `drover jobs delete`, `move`, `run-now` and `restore`: the question, the progress line and the result.

#include <csignal>
#include <future>
#include <iostream>

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/jobs/jobs.hpp"
#include "cli/terminal/table.hpp"
#include "jobs/answers.hpp"
#include "jobs/query.hpp"
#include "os/clock.hpp"
#include "os/random.hpp"

namespace drover::cli {
namespace {

constexpr auto between_progress_looks = std::chrono::milliseconds(100);
/// Where standard error is no terminal, each report is a line of its own.
constexpr Seconds between_progress_lines = 1;

struct Verb {
    const char* present;
    const char* past;
};

Verb verb_for(const std::string& action) {
    static const std::map<std::string, Verb> verbs{{"delete", {"delete", "deleted"}},
                                                   {"move", {"move", "moved"}},
                                                   {"run-now", {"end the delay of", "ended the delay of"}},
                                                   {"restore", {"restore", "restored"}}};
    return verbs.at(action);
}

volatile std::sig_atomic_t is_interrupted = 0;

/// After the first interrupt the command still waits for the result. The second ends it, which also stops the
/// change.
void catch_one_interrupt() {
    struct sigaction once {};
    once.sa_handler = [](int) { is_interrupted = 1; };
    once.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    for (const int number : {SIGINT, SIGTERM})
        sigaction(number, &once, nullptr);
}

class ProgressLine {
public:
    explicit ProgressLine(std::string verb) : verb_(std::move(verb)) {}
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() {
        if (is_terminal_)
            std::fputs("\r\x1b[K", stderr);
    }

    void show(const jobs::Answer& progress) {
        if (progress.count("seen") == 0 || (!is_terminal_ && os::now() - shown_at_ < between_progress_lines))
            return;
        shown_at_ = os::now();
        const auto text =
            fmt::format("{} {} so far; {} of {} looked at", progress.count("count"), verb_,
                        progress.count("seen"), std::max(progress.count("seen"), progress.count("total")));
        std::fputs((is_terminal_ ? "\r\x1b[K" + text : text + "\n").c_str(), stderr);
    }

private:
    std::string verb_;
    bool is_terminal_ = isatty(STDERR_FILENO) == 1;
    Seconds shown_at_ = os::now();
};

control::Reply send_with_progress(const AskMaster& ask, control::Request request, const std::string& verb) {
    request.options["token"] = os::random_token();
    const auto about_it = [&](const char* command) {
        return ask(
            {.command = command, .target = request.target, .options = {{"token", request.option("token")}}});
    };
    auto reply = std::async(std::launch::async, ask, request);
    ProgressLine line(verb);
    while (reply.wait_for(between_progress_looks) != std::future_status::ready) {
        if (is_interrupted != 0)
            about_it("jobs-stop");
        line.show(jobs::Answer::of(about_it("jobs-progress")));
    }
    return reply.get();
}

std::string describe_queues(const jobs::Answer& answer) {
    const Json queues = answer.field("queues");
    std::vector<std::string> parts;
    for (const auto& [name, count] : queues.items())
        parts.push_back(queues.size() == 1 ? printable(name)
                                           : fmt::format("{} ({})", printable(name), cell(count)));
    return join(parts, ", ");
}

/// The first line says what was done, or would be. Each further line is a consequence.
std::string describe_change(const jobs::Answer& answer, const std::string& action,
                            const control::Request& request) {
    const bool is_dry_run = answer.field("dry_run") == true;
    const auto jobs_in = [&](const char* figure) { return count_of(answer.count(figure), "job"); };
    const Verb verb = verb_for(action);
    auto text =
        fmt::format("{} {}", is_dry_run ? std::string("would ") + verb.present : verb.past, jobs_in("count"));
    if (const auto queues = describe_queues(answer); !queues.empty())
        text += fmt::format(" {} {}",
                            action == "restore"   ? "to"
                            : action == "run-now" ? "in"
                                                  : "from",
                            queues);
    if (action == "move")
        text += " to " + request.option("to");
    const auto add_line = [&](const char* figure, const std::string& line) {
        if (answer.count(figure) > 0)
            text += "\n" + line;
    };
    add_line("chains", fmt::format("this breaks {}: {} that would have followed will not run",
                                   count_of(answer.count("chains"), "chain"), jobs_in("chained_jobs")));
    add_line("in_batches",
             "this takes " + jobs_in("in_batches") +
                 " out of batches; a batch that then waits for no job finishes, and may run its callbacks");
    add_line("finished_batches", fmt::format("batches finished: {}", answer.count("finished_batches")));
    add_line("unknown_class", "this release lacks the class of " + jobs_in("unknown_class") +
                                  ", so a unique lock that such a job may have is not freed");
    add_line("unique", fmt::format("{} with a unique lock, which a delete frees", jobs_in("unique")));
    add_line("started_meanwhile", jobs_in("started_meanwhile") + " had already been taken by a worker");
    add_line("restored_before", jobs_in("restored_before") + " in the file had been restored before");
    add_line("doubtful",
             jobs_in("doubtful") +
                 " may have run already, because an earlier delete or restore was killed half-way");
    for (const Json& note : answer.list("notes"))
        text += "\n" + cell(note);
    if (action == "delete" && answer.field("file").is_string())
        text += fmt::format("\nthe payloads are saved; to push them back: drover jobs restore {}{}",
                            request.target.empty() ? "" : "--app " + request.target + " ",
                            cell(answer.field("file")));
    return text;
}

int report_change(const Invocation& invocation, const std::string& action, const control::Request& request,
                  const control::Reply& reply) {
    if (reply.is_cut_off && action == "delete")
        return report({reply.status, reply.text +
                                         "; any jobs that it has deleted are saved in `deleted` below its "
                                         "state_directory, in the file that its log names"});
    if (reply.status != control::done)
        return report(reply);
    const auto answer = jobs::Answer::of(reply);
    report({control::done, invocation.has("--json") ? reply.text : describe_change(answer, action, request)});
    print_problems(answer.value);
    for (const Json& error : answer.list("errors"))
        report({control::failed, cell(error)});
    if (answer.count("error_count") > std::ssize(answer.list("errors")))
        report({control::failed, count_of(answer.count("error_count"), "error") + " in all"});
    if (answer.field("stopped") == true)
        return report({control::failed, "stopped before the end; the other jobs are untouched"});
    return answer.count("error_count") > 0 ? control::failed : control::done;
}

bool is_agreed(const std::string& what) {
    std::fputs((printable_lines(what) + "\nGo ahead? [y/N] ").c_str(), stderr);
    std::string line;
    std::getline(std::cin, line);
    return lower(trim(line)) == "y" || lower(trim(line)) == "yes";
}

} // namespace

int change_jobs(const Invocation& invocation, const std::string& action, control::Request request) {
    const auto ask = connect(invocation);
    const bool must_ask = action != "restore" && !invocation.has("--yes") && !invocation.has("--dry-run");
    if (must_ask && isatty(STDIN_FILENO) != 1)
        return report(
            {control::bad_usage, "there is no terminal to ask on; pass --yes, or --dry-run to count first"});
    if (must_ask || invocation.has("--dry-run")) {
        auto trial = request;
        trial.options["dry_run"] = "true";
        const auto reply = send_with_progress(ask, trial, "found");
        const auto answer = jobs::Answer::of(reply);
        if (!must_ask || answer.count("count") == 0)
            return report_change(invocation, action, request, reply);
        print_problems(answer.value);
        if (!is_agreed(describe_change(answer, action, request)))
            return report({control::failed, "nothing was changed"});
        for (const auto& [name, time] : answer.field("times").get<jobs::Options>())
            request.options[name] = time;
        if (request.option("all") == "true")
            request.options["at_most"] = std::to_string(answer.count("count"));
    }
    catch_one_interrupt();
    return report_change(
        invocation, action, request,
        send_with_progress(ask, request, action == "run-now" ? "made ready" : verb_for(action).past));
}

} // namespace drover::cli

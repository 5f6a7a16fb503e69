#include <fcntl.h>

#include "cli/commands.hpp"
#include "jobs/history/helpers.hpp"
#include "master/upgrade/handover.hpp"
#include "master/upgrade/take_over.hpp"
#include "os/linking/static_build.hpp"
#include "web/server.hpp"
#include "workers/output/output_keeper.hpp"

namespace {

using namespace drover;

/// The trial before an upgrade: whether this binary can read the running master's handover.
int try_take_over(const cli::Invocation& /*invocation*/) {
    master::read_handover(STDIN_FILENO);
    return cli::report({control::done, master::take_over_marker});
}

int serve_dashboard(const cli::Invocation& /*invocation*/) {
    web::serve();
}

/// Any command that is not listed here is sent to the master as it is, and its answer is printed.
int run_command(const cli::Invocation& invocation) {
    static const std::map<std::string_view, int (*)(const cli::Invocation&)> functions{
        {"run", cli::run},
        {"check", cli::check},
        {"status", cli::status},
        {"logs", cli::logs},
        {"top", cli::top},
        {"jobs", cli::find_or_change_jobs},
        {"failed", cli::failed},
        {"batches", cli::batches},
        {"schedule", cli::show_or_run_tasks},
        {"scale", cli::scale},
        {"start", cli::start},
        {"stop", cli::stop},
        {"upgrade", cli::upgrade},
        {"init", cli::init},
        {"import", cli::import_without_source},
        {"import supervisor", cli::import_supervisor},
        {"import horizon", cli::import_horizon},
        {"doctor", cli::doctor},
        {"systemd-unit", cli::print_systemd_unit},
        {"take-over", try_take_over},
        {"serve-dashboard", serve_dashboard},
    };
    for (const auto& entry : functions) {
        if (!control::find_command(entry.first))
            throw std::logic_error("control/command_table.cpp has no `" + std::string(entry.first) + "`");
    }
    if (const auto own = functions.find(invocation.command->name); own != functions.end())
        return own->second(invocation);
    return cli::report(cli::ask_master(invocation, invocation.request()));
}

int dispatch(int argc, char** argv) {
    if (const char* state = std::getenv(master::handover_variable)) {
        master::take_over(std::stoi(state));
        return control::done;
    }
    // These do without the parser. The helpers have to stay small, and completion takes any words.
    const std::string_view first = argc > 1 ? argv[1] : "";
    if (first == workers::keep_command && argc == 3) {
        workers::keep_outputs(argv[2]);
        return control::done;
    }
    if (first == jobs::write_history_command && argc == 3) {
        jobs::serve_history_writes(argv[2]);
        return control::done;
    }
    if (first == jobs::search_history_command && argc == 3) {
        jobs::serve_history_search(argv[2]);
        return control::done;
    }
    if (first == cli::complete_command && argc >= 3)
        return cli::complete(argv[2], {argv + 3, argv + argc});

    const auto parsed = cli::parse_command_line(argc, argv);
    if (const int* status = std::get_if<int>(&parsed))
        return *status;
    return run_command(std::get<cli::Invocation>(parsed));
}

} // namespace

int main(int argc, char** argv) {
    // If one of these were closed, the next descriptor that we open would receive the log.
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
    os::use_only_built_in_lookups();
    try {
        return dispatch(argc, argv);
    } catch (const std::system_error& error) {
        return cli::report({control::failed, std::string("cannot ") + error.what()});
    } catch (const std::exception& error) {
        return cli::report({control::failed, error.what()});
    }
}

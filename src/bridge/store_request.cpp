#include "bridge/store_request.hpp"

#include <csignal>

#include "bridge/command.hpp"
#include "os/files.hpp"
#include "os/random.hpp"

namespace drover::bridge {

StoreRequest::StoreRequest(os::Reaper& reaper, const std::string& script, const Plan& plan, OnEnd on_end)
    : answer_(os::memory_file()) {
    const auto request = os::memory_file(to_line(plan.request));
    const Helper helper{"store", "drover: store request of " + plan.app, plan.artisan_options};
    auto command = helper_command(plan.launch, script, os::random_token(), helper);
    command.orphan_signal = SIGTERM;
    command.input = request.get();
    command.extra = answer_.get();
    command.second_extra = plan.file;
    const auto on_exit = [this, limit = plan.answer_limit, on_end = std::move(on_end)](const os::Exit& exit) {
        on_end(os::read_file(answer_.get(), limit), exit.failure());
    };
    child_ = std::make_unique<os::Child>(
        reaper, command, os::Child::Options{.on_exit = on_exit, .time_limit = plan.time_limit});
}

std::string StoreRequest::progress() const {
    constexpr std::size_t longest_report = 1000;
    return os::read_file(answer_.get(), longest_report);
}

void StoreRequest::ask_to_stop() const {
    child_->send_signal(SIGTERM);
}

} // namespace drover::bridge

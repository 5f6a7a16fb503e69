#include "web/master_channel.hpp"

#include <iostream>

#include <sys/socket.h>
#include <unistd.h>

#include "os/clock.hpp"

namespace drover::web {
namespace {

constexpr std::chrono::milliseconds between_looks_at_client(100);

} // namespace

std::optional<std::string> MasterChannel::read_line() {
    std::string line;
    return std::getline(std::cin, line) ? std::optional(std::move(line)) : std::nullopt;
}

void MasterChannel::send_line(const std::string& line) {
    const std::lock_guard lock(write_mutex_);
    send(STDIN_FILENO, line.data(), line.size(), MSG_NOSIGNAL);
}

control::Reply MasterChannel::ask(control::Request request, Seconds timeout,
                                  const std::function<bool()>& is_abandoned) {
    std::future<control::Reply> reply;
    auto& request_id = request.options["request_id"];
    {
        const std::lock_guard lock(waiting_mutex_);
        ++last_request_id_;
        request_id = std::to_string(last_request_id_);
        reply = waiting_[request_id].get_future();
    }
    send_line(control::encode(request));
    const Seconds deadline = os::now() + timeout;
    bool answered = false;
    while (!answered && os::now() < deadline) {
        answered = reply.wait_for(between_looks_at_client) == std::future_status::ready;
        if (!answered && is_abandoned()) {
            send_line(abandoned_mark + request_id + "\n");
            break;
        }
    }
    const std::lock_guard lock(waiting_mutex_);
    waiting_.erase(request_id);
    return answered ? reply.get()
                    : control::Reply{control::no_master,
                                     "the master has not answered in " + format_duration(timeout)};
}

void MasterChannel::run() {
    send_line("\n");
    while (const auto line = read_line()) {
        const auto space = line->find(' ');
        const auto reply = control::parse_reply(std::string_view(*line).substr(space + 1));
        const std::lock_guard lock(waiting_mutex_);
        const auto request_id = line->substr(0, space);
        auto waiter = waiting_.extract(request_id);
        if (waiter && reply)
            waiter.mapped().set_value(*reply);
    }
}

} // namespace drover::web

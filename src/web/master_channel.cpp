#include "web/master_channel.hpp"

#include <iostream>

#include <sys/socket.h>
#include <unistd.h>

namespace drover::web {

std::optional<std::string> MasterChannel::read_line() {
    std::string line;
    return std::getline(std::cin, line) ? std::optional(std::move(line)) : std::nullopt;
}

control::Reply MasterChannel::ask(control::Request request, Seconds timeout) {
    std::future<control::Reply> reply;
    auto& request_id = request.options["request_id"];
    {
        const std::lock_guard lock(waiting_mutex_);
        ++last_request_id_;
        request_id = std::to_string(last_request_id_);
        reply = waiting_[request_id].get_future();
    }
    const auto line = control::encode(request);
    {
        const std::lock_guard lock(write_mutex_);
        send(STDIN_FILENO, line.data(), line.size(), MSG_NOSIGNAL);
    }
    const bool answered =
        reply.wait_for(std::chrono::duration<Seconds>(timeout)) == std::future_status::ready;
    const std::lock_guard lock(waiting_mutex_);
    waiting_.erase(request_id);
    return answered ? reply.get()
                    : control::Reply{control::no_master,
                                     "the master has not answered in " + format_duration(timeout)};
}

void MasterChannel::run() {
    {
        const std::lock_guard lock(write_mutex_);
        send(STDIN_FILENO, "\n", 1, MSG_NOSIGNAL);
    }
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

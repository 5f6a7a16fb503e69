#pragma once

// The control socket carries one request and one reply for each connection, each a line of JSON.

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "policy/state.hpp"

namespace drover::control {

constexpr std::size_t request_limit = 8192;

/// The exit statuses of every command.
enum Status { done = 0, failed = 1, bad_usage = 2, no_master = 3 };

struct Request {
    std::string command;
    std::string target; ///< APP or APP/POOL; for `attach`, a token; for `upgrade`, a binary.
    bool all = false;
    bool wait_drained = false;
    bool now = false;
    bool forked = false;
    int min_workers = 0;
    int max_workers = 0;

    std::map<std::string, std::string> options; ///< All else that a command takes. A flag is "true".

    [[nodiscard]] std::string option(const std::string& name) const {
        return options.contains(name) ? options.at(name) : "";
    }
    bool operator==(const Request&) const = default;
};

/// `text` goes to standard output if the status is `done`, and else to standard error.
struct Reply {
    int status = done;
    std::string text;
    bool is_unknown_command = false;
    bool is_cut_off = false; ///< The master went away first.
};

Reply reply_for(const policy::Result& result);

/// Thrown in the master to end a command that cannot be carried out.
struct CommandError : std::runtime_error {
    int status;
    CommandError(int its_status, const std::string& why) : std::runtime_error(why), status(its_status) {}
};

/// What this master says to a command that it does not have.
Reply unknown_command_reply();

std::string encode(const Request& request);
std::string encode(const Reply& reply);
std::optional<Request> parse_request(std::string_view line);
std::optional<Reply> parse_reply(std::string_view line);

} // namespace drover::control

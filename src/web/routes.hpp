#pragma once

// What each HTTP request may do, and how it is answered. No I/O.

#include <functional>
#include <vector>

#include <sys/types.h>

#include "base/embedded_file.hpp"
#include "control/protocol.hpp"

namespace drover::web {

constexpr std::size_t body_limit = 6 << 10;

/// The first line that the master sends.
struct Access {
    std::string token;
    std::string read_token;
    std::string metrics_token;
    std::vector<std::string> hosts;
    uid_t uid = 0;
    gid_t gid = 0;
};
std::string encode_access(const Access& access);
/// Throws std::exception.
Access parse_access(std::string_view line);

struct Request {
    std::string method;
    std::string path;
    std::map<std::string, std::string> headers; ///< With names in lower case.
    std::map<std::string, std::string> query;
    std::string body;
    bool from_loopback = false;
};

struct Response {
    unsigned status = 200;
    std::string type;
    std::string body;
};

using AskMaster = std::function<control::Reply(const control::Request&)>;

Response respond(const Request& request, const Access& access, const AskMaster& ask);

/// The pages' files, which the build embeds.
const std::vector<EmbeddedFile>& assets();

} // namespace drover::web

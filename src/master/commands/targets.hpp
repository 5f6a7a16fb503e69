#pragma once

// What a command names, and whether its caller may.

#include <stdexcept>

#include "control/protocol.hpp"
#include "policy/programs.hpp"

namespace drover::master {

/// Ends a command that cannot be carried out.
struct Refusal : std::runtime_error {
    int status;
    Refusal(int its_status, const std::string& why) : std::runtime_error(why), status(its_status) {}
};

struct Target {
    policy::App* app = nullptr;
    policy::Pool* pool = nullptr; ///< Null for all of them.

    [[nodiscard]] std::string name() const;
    [[nodiscard]] std::vector<std::string> pools() const;
};

bool is_admin(uid_t uid);
std::vector<policy::App*> apps_of(policy::Host& host, uid_t uid);

/// Throws Refusal.
Target find_target(policy::Host& host, uid_t uid, const std::string& name);

/// A program's full name, or nothing. An app of that name comes first.
std::string find_program(policy::Host& host, const policy::Programs& programs, uid_t uid,
                         const std::string& name);

/// A number among the request's options. Throws Refusal.
std::int64_t number_in(const control::Request& request, const std::string& option, std::int64_t otherwise);

} // namespace drover::master

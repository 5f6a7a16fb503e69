#pragma once

// What a command names, among the apps that its caller may see. Each function that finds something throws
// control::CommandError if it cannot.

#include "master/commands/dispatcher.hpp"
#include "policy/programs.hpp"

namespace drover::master {

struct Target {
    policy::Ref<policy::App> app;
    const policy::Pool* pool = nullptr; ///< Null for all of them.

    [[nodiscard]] Origin origin() const { return {app->config.name, pool ? pool->config.name : ""}; }
    [[nodiscard]] std::string name() const { return origin().subject(); }
    [[nodiscard]] std::vector<PoolId> pools() const;
};

bool is_admin(uid_t uid);
/// Whether this user may use the control socket at all.
bool may_connect(const policy::Host& host, uid_t uid);
/// Who has sent the call, for the timeline.
std::string caller_name(const Call& call);
/// All for an admin, and else those that run as this user.
std::vector<policy::Ref<policy::App>> apps_visible_to(policy::Ref<policy::Host> host, uid_t uid);

/// The app or pool that the call names. It may name none if its caller has only one app.
Target find_target(policy::Ref<policy::Host> host, const Call& call);
/// The same for a command about `what`, which belongs to no single pool.
policy::Ref<policy::App> find_whole_app(policy::Ref<policy::Host> host, const Call& call, const char* what);
/// The app that the call names, or else all that its caller may see.
std::vector<policy::Ref<policy::App>> find_apps(policy::Ref<policy::Host> host, const Call& call);

/// The full name of the program that the call names; empty if it names none. An app of that name comes first.
std::string program_named_by(policy::Ref<policy::Host> host, const policy::Programs& programs,
                             const Call& call);

/// A whole number from 0 among the request's options.
std::int64_t number_in(const control::Request& request, const std::string& option, std::int64_t otherwise);

/// A duration from 1s among the request's options, or 0 if it is not given.
Seconds duration_in(const control::Request& request, const std::string& option);

/// For a command in which an option that is ignored could widen a deletion.
void require_known_options(const control::Request& request, const std::set<std::string>& known);

/// The API ignores an unknown option, so a typo in one of these would make the command do more than was
/// meant.
void refuse_mistyped_options(const control::Request& request, const std::vector<std::string>& options);

} // namespace drover::master

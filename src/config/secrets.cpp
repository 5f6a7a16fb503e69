#include "config/secrets.hpp"

#include <algorithm>

#include "config/values.hpp"

namespace drover::config {
namespace {

/// These variables describe the host and are never secret. Otherwise an app that extends one, as in
/// `/opt/bin:${PATH}`, would hide it from the other apps.
bool describes_host(const std::string& variable) {
    static const std::set<std::string> names{"PATH", "LD_LIBRARY_PATH", "LANG",    "LANGUAGE", "TZ",
                                             "TERM", "TMPDIR",          "HOSTNAME"};
    return names.contains(variable) || variable.starts_with("LC_");
}

/// Without the merged entries that others override.
std::vector<Entry> effective_entries(const Node& node) {
    std::set<std::string> seen;
    std::vector<Entry> entries;
    for (const Entry& entry : node.entries) {
        const bool is_first = seen.insert(entry.key).second;
        if (is_first)
            entries.push_back(entry);
    }
    return entries;
}

/// Top-level programs that run as root do not count, since a container with a single app often has one.
bool has_several_users(const Config& config) {
    std::set<uid_t> users;
    for (const App& app : config.apps)
        users.insert(app.launch.user.uid);
    for (const Program& program : config.programs) {
        if (program.invocation.user.uid != 0)
            users.insert(program.invocation.user.uid);
    }
    return users.size() > 1;
}

} // namespace

void note_variables(const Node& node, const Account* user, VariableUsers& into) {
    for (const auto& variable : node.variables) {
        auto& users = into[variable];
        if (user)
            users.insert(user->uid);
    }
    for (const auto& item : node.items)
        note_variables(*item, user, into);
    for (const Entry& entry : effective_entries(node))
        note_variables(*entry.value, user, into);
}

void note_program_variables(const Node& node, const std::vector<Program>& programs, VariableUsers& into) {
    for (const Entry& entry : effective_entries(node)) {
        if (const auto program = std::ranges::find(programs, entry.key, &Program::name);
            program != programs.end())
            note_variables(*entry.value, &program->invocation.user, into);
    }
}

void note_app_variables(const Node& node, const App& app, VariableUsers& into) {
    for (const Entry& entry : effective_entries(node)) {
        if (fold_key(entry.key) == "programs")
            note_program_variables(*entry.value, app.programs, into);
        else
            note_variables(*entry.value, &app.launch.user, into);
    }
}

void withhold_secrets(Config& config, VariableUsers& secrets) {
    const bool is_shared_host = has_several_users(config);
    for (const auto& [variable, users] : config.variables) {
        if (!describes_host(variable) && (is_shared_host || secrets.contains(variable)))
            secrets[variable] = users;
    }
    for (App& app : config.apps) {
        app.launch.withheld = withheld_from(app.launch.user, secrets);
        for (Program& program : app.programs)
            program.invocation.withheld = withheld_from(program.invocation.user, secrets);
    }
    for (Program& program : config.programs)
        program.invocation.withheld = withheld_from(program.invocation.user, secrets);
}

std::set<std::string> withheld_from(const Account& user, const VariableUsers& secrets) {
    std::set<std::string> withheld;
    for (const auto& [variable, users] : secrets) {
        // Root can read any process's variables.
        if (user.uid != 0 && !users.contains(user.uid))
            withheld.insert(variable);
    }
    return withheld;
}

} // namespace drover::config

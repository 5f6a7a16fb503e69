#include "setup/import/scheduler_command.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace drover::setup {
namespace {

/// Splits a script at `;`, `&&`, `&`, brackets and line breaks. What stands in `$(...)` or after `>` stays
/// whole.
std::vector<std::string> statements_of(const std::string& script) {
    std::vector<std::string> statements(1);
    int depth = 0;
    for (std::size_t i = 0; i < script.size(); ++i) {
        const char c = script[i];
        const char before = i > 0 ? script[i - 1] : ' ';
        const bool is_redirection = c == '&' && (before == '>' || script[i + 1] == '>');
        const bool is_inside = depth > 0 || (c == '(' && before == '$');
        if (is_inside)
            depth += c == '(' ? 1 : c == ')' ? -1 : 0;
        if (!is_inside && !is_redirection && std::string_view(";&()\n").find(c) != std::string_view::npos)
            statements.emplace_back();
        else
            statements.back() += c;
    }
    for (auto& statement : statements) {
        statement = trim(statement);
        if (statement == "do" || statement.starts_with("do "))
            statement = trim(statement.substr(2));
    }
    std::erase(statements, "");
    return statements;
}

bool is_endless_loop(const std::string& statement) {
    static const std::set<std::string> heads{"while true",  "while :",          "while [ true ]",
                                             "while [ 1 ]", "while [[ true ]]", "while /bin/true",
                                             "until false"};
    return heads.contains(statement) || statement.starts_with("while sleep ");
}

/// `until` waits for a service, and Drover tries again by itself while the app cannot boot.
bool only_waits(const std::string& statement) {
    return statement == "done" || statement == "wait" || statement.starts_with("sleep ") ||
           statement.starts_with("until ");
}

std::optional<ArtisanCall> find_call_in_loop(std::vector<std::string> words, const std::string& directory) {
    std::string cd;
    std::vector<std::string> commands;
    bool is_in_loop = false;
    for (const auto& statement : statements_of(words.back())) {
        if (is_endless_loop(statement))
            is_in_loop = true;
        else if (statement.starts_with("cd ") && cd.empty() && commands.empty())
            cd = statement + " && ";
        else if (!only_waits(statement))
            commands.push_back(statement);
    }
    if (commands.size() != 1)
        return std::nullopt;
    words.back() = cd + commands[0];
    auto call = find_artisan_call(words, directory);
    if (call)
        call->is_in_loop = is_in_loop;
    return call;
}

} // namespace

std::optional<ArtisanCall> find_scheduler_call(const std::vector<std::string>& words,
                                               const std::string& directory) {
    auto call = find_artisan_call(words, directory);
    if (!call && words.size() > 2)
        call = find_call_in_loop(words, directory);
    const bool is_scheduler = call && (call->command == "schedule:work" || call->command == "schedule:run");
    return is_scheduler ? call : std::nullopt;
}

} // namespace drover::setup

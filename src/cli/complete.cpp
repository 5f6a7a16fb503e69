// Completion for bash and zsh, from control's table of commands. It prints a line of WORD or WORD|DESCRIPTION
// for each offer; or else /files or /directories, which no name can be, for the shell to list those itself.

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "telemetry/snapshot.hpp"

namespace drover::cli {
namespace {

using control::Argument;

/// A shell must not hang with its master.
constexpr unsigned seconds_for_master = 2;

/// How far the words before the cursor have come.
struct Position {
    std::string command; ///< Empty before one is named.
    std::size_t operands = 0;
    const Argument* awaiting_value = nullptr;
    Invocation so_far; ///< For the options that lead to the master.

    [[nodiscard]] std::vector<const Argument*> arguments() const {
        std::vector<const Argument*> all;
        if (const control::Command* named = control::find_command(command)) {
            for (const Argument& argument : named->arguments)
                all.push_back(&argument);
        }
        for (const Argument& argument : control::common_options())
            all.push_back(&argument);
        return all;
    }

    [[nodiscard]] std::string with_word(const std::string& word) const {
        return command.empty() ? word : command + " " + word;
    }
};

/// The shell has not yet expanded what is being typed.
std::string with_home(const std::string& word) {
    const char* home = std::getenv("HOME");
    return word.starts_with('~') && home ? home + word.substr(1) : word;
}

const Argument* option_with_value(const Position& position, const std::string& word) {
    for (const Argument* argument : position.arguments()) {
        if (argument->value && std::ranges::count(split(argument->name, ','), word) > 0)
            return argument;
    }
    return nullptr;
}

Position position_after(const std::vector<std::string>& words) {
    Position position;
    for (const auto& word : words) {
        const control::Command* named = control::find_command(position.with_word(word));
        if (position.awaiting_value) {
            position.so_far.given[position.awaiting_value->key()] = {with_home(word)};
            position.awaiting_value = nullptr;
        } else if (word.starts_with('-')) {
            position.awaiting_value = option_with_value(position, word);
        } else if (named && named->is_listed()) {
            position.command = named->name;
        } else {
            ++position.operands;
        }
    }
    return position;
}

void offer_names_of_master(unsigned offers, const Invocation& invocation) {
    alarm(seconds_for_master);
    const auto reply = ask_master(invocation, {.command = "status"});
    if (reply.status != control::done)
        return;
    const auto offer_if = [offers](control::Offer kind, const std::string& name) {
        if ((offers & kind) != 0)
            fmt::print("{}\n", printable(name));
    };
    const auto snapshot = telemetry::parse_snapshot(reply.text);
    for (const auto& program : snapshot.programs)
        offer_if(control::programs, program.name);
    for (const auto& app : snapshot.apps) {
        offer_if(control::apps, app.name);
        for (const auto& pool : app.pools)
            offer_if(control::pools, app.name + "/" + pool.name);
        for (const auto& program : app.programs)
            offer_if(control::programs, app.name + "/" + program.name);
    }
}

void offer_values(const Argument& argument, const Invocation& invocation) {
    for (const char* word : argument.words)
        fmt::print("{}\n", word);
    if (argument.offers == control::files)
        fmt::print("/files\n");
    else if (argument.offers == control::directories)
        fmt::print("/directories\n");
    else if (argument.offers != control::nothing)
        offer_names_of_master(argument.offers, invocation);
}

void offer_options(const Position& position) {
    for (const char* name : {"-h", "--help"})
        fmt::print("{}|Print this help message and exit\n", name);
    if (position.command.empty())
        fmt::print("--version|Display program version information and exit\n");
    for (const Argument* argument : position.arguments()) {
        if (argument->is_operand())
            continue;
        for (const auto& name : split(argument->name, ','))
            fmt::print("{}|{}\n", name, argument->help);
    }
}

void offer_subcommands(const Position& position) {
    for (const auto& command : control::commands()) {
        const auto last_word = split(command.name, ' ').back();
        if (command.is_listed() && position.with_word(last_word) == command.name)
            fmt::print("{}|{}\n", last_word, command.help);
    }
}

void offer_operand(const Position& position) {
    std::size_t place = 0;
    for (const Argument* argument : position.arguments()) {
        if (!argument->is_operand())
            continue;
        if (place == position.operands || (argument->is_list && place < position.operands))
            return offer_values(*argument, position.so_far);
        ++place;
    }
}

} // namespace

int complete(const std::string& current, const std::vector<std::string>& earlier) {
    const Position position = position_after(earlier);
    if (position.awaiting_value) {
        offer_values(*position.awaiting_value, position.so_far);
    } else if (current.starts_with('-')) {
        offer_options(position);
    } else {
        offer_subcommands(position);
        offer_operand(position);
    }
    return control::done;
}

} // namespace drover::cli

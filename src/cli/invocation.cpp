#include "cli/invocation.hpp"

#include <algorithm>
#include <filesystem>
#include <list>

#include <CLI/CLI.hpp>

#include "cli/connect.hpp"
#include "config/values.hpp"
#include "os/files.hpp"

namespace drover::cli {
namespace {

/// In the reverse order that CLI11 wants. `help COMMAND` stands for `COMMAND --help`.
std::vector<std::string> arguments_to_parse(int argc, char** argv) {
    std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
    if (!words.empty() && words.front() == "help") {
        words.erase(words.begin());
        words.emplace_back("--help");
    }
    std::ranges::reverse(words);
    return words;
}

/// Builds CLI11's parser from the table, and holds what that writes to.
class Parser {
public:
    Parser() : root_("Runs, balances and deploys Laravel queue workers.", "drover") {
        for (const auto& option : control::common_options())
            add_argument(root_, option);
        root_.set_version_flag("--version", "drover " DROVER_VERSION);
        // Each command inherits the footer and the labels.
        root_.footer("Every command takes -c FILE, the configuration file, and --socket PATH.\n"
                     "Exit status: 0 done, 1 failed, 2 bad usage or configuration, 3 Drover is not running.");
        root_.get_formatter()->label("Excludes", "Not with");
        root_.fallthrough();
        root_.require_subcommand(0, 1);
        for (const auto& command : control::commands()) {
            if (command.help)
                add_command(command);
        }
    }

    std::variant<Invocation, int> parse(int argc, char** argv) {
        try {
            root_.parse(arguments_to_parse(argc, argv));
        } catch (const CLI::ParseError& error) {
            if (const auto meant = mistyped_command())
                return report(
                    {control::bad_usage, "there is no such command; did you mean `" + *meant + "`?"});
            return root_.exit(error) == 0 ? control::done : control::bad_usage;
        }
        Invocation invocation{.command = chosen_command(), .argv = {argv, argv + argc}};
        if (!invocation.command)
            return report({control::bad_usage, root_.help()});
        for (const Value& value : values_) {
            // `--all=false` counts as not given.
            const bool is_given = value.argument->is_flag() ? value.flag : value.option->count() > 0;
            if (is_given)
                invocation.given[value.argument->key()] = value.words();
        }
        return invocation;
    }

private:
    struct Value {
        const control::Argument* argument = nullptr;
        CLI::Option* option = nullptr;
        std::string text;
        std::vector<std::string> list;
        long number = 0;
        bool flag = false;

        [[nodiscard]] std::vector<std::string> words() const {
            if (argument->is_list)
                return list;
            return {argument->range ? std::to_string(number) : text};
        }
    };

    void add_command(const control::Command& command) {
        const std::string name = command.name;
        const auto space = name.find(' ');
        CLI::App* added = space == std::string::npos
                              ? root_.add_subcommand(name, command.help)
                              : root_.get_subcommand(name.substr(0, space))
                                    ->add_subcommand(name.substr(space + 1), command.help);
        if (!command.is_listed())
            added->group("");
        for (const auto& argument : command.arguments)
            add_argument(*added, argument);
    }

    void add_argument(CLI::App& app, const control::Argument& argument) {
        Value& value = values_.emplace_back(Value{&argument});
        if (argument.is_flag())
            value.option = app.add_flag(argument.name, value.flag, argument.help);
        else if (argument.is_list)
            value.option = app.add_option(argument.name, value.list, argument.help);
        else if (argument.range)
            value.option = app.add_option(argument.name, value.number, argument.help);
        else
            value.option = app.add_option(argument.name, value.text, argument.help);
        if (!argument.is_flag())
            value.option->type_name(argument.value ? argument.value : "");
        if (argument.is_required)
            value.option->required();
        if (argument.range)
            value.option->check(CLI::Range(argument.range->first, argument.range->second).description(""));
        if (argument.refuses_empty)
            value.option->check(
                [](const std::string& text) { return std::string(text.empty() ? "is empty" : ""); });
        for (const char* other : argument.excludes)
            value.option->excludes(other);
    }

    [[nodiscard]] const control::Command* chosen_command() const {
        std::string name;
        for (auto chosen = root_.get_subcommands(); !chosen.empty(); chosen = chosen[0]->get_subcommands())
            name.append(name.empty() ? "" : " ").append(chosen[0]->get_name());
        return control::find_command(name);
    }

    [[nodiscard]] std::optional<std::string> mistyped_command() const {
        const auto extra = root_.remaining();
        if (extra.empty() || !root_.get_subcommands().empty())
            return std::nullopt;
        std::vector<std::string> names;
        for (const auto& command : control::commands()) {
            if (command.is_listed())
                names.emplace_back(command.name);
        }
        return config::closest(extra[0], names);
    }

    CLI::App root_;
    std::list<Value> values_;
};

} // namespace

std::vector<std::string> Invocation::list(const std::string& key) const {
    return has(key) ? given.at(key) : std::vector<std::string>();
}

std::string Invocation::text(const std::string& key, const std::string& otherwise) const {
    return has(key) ? given.at(key).at(0) : otherwise;
}

std::string Invocation::own_binary() const {
    const auto found = os::find_program(argv.at(0), {}, std::filesystem::current_path());
    std::error_code unreadable;
    if (found && std::filesystem::equivalent(*found, "/proc/self/exe", unreadable))
        return *found;
    return os::resolve("/proc/self/exe");
}

control::Request Invocation::request() const {
    control::Request request{.command = command->name};
    const auto& arguments = command->arguments;
    if (const auto first = std::ranges::find_if(arguments, &control::Argument::is_operand);
        first != arguments.end())
        request.target = text(first->key());
    for (const auto& argument : arguments) {
        const auto key = argument.key();
        if (!has(key))
            continue;
        if (argument.sends)
            request.command = argument.sends;
        else if (argument.field)
            request.*argument.field = true;
        else if (!argument.is_operand())
            request.options[key.substr(2)] = argument.value ? text(key) : "true";
    }
    const auto needs_newer_master = [&](const control::Argument& argument) {
        return argument.needs_newer_master && has(argument.key());
    };
    if (std::ranges::any_of(arguments, needs_newer_master))
        request.command = control::find_command(request.command)->newer_name;
    return request;
}

std::variant<Invocation, int> parse_command_line(int argc, char** argv) {
    return Parser().parse(argc, argv);
}

} // namespace drover::cli

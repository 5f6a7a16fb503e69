#include "setup/import/worker_command.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "config/command_line.hpp"
#include "config/values.hpp"
#include "config/yaml/variables.hpp"

namespace drover::setup {
namespace {

using Words = std::vector<std::string>;

std::string take_first(Words& words) {
    if (words.empty())
        return "";
    auto first = std::move(words[0]);
    words.erase(words.begin());
    return first;
}

std::string base_name(const std::string& path) {
    return path.substr(path.rfind('/') + 1);
}

/// Empty if it depends on a directory that is not known. A leading variable is taken to be absolute.
std::string path_from(const std::string& directory, const std::string& path) {
    const bool absolute = path.starts_with('/') || path.starts_with(variable_start);
    if (!absolute && directory.empty())
        return "";
    std::string result =
        (absolute ? std::filesystem::path(path) : std::filesystem::path(directory) / path).lexically_normal();
    if (result.size() > 1 && result.ends_with('/'))
        result.pop_back();
    return result;
}

void take_assignments(Words& words, ArtisanCall& call) {
    while (!words.empty() && words[0].find('=') != std::string::npos) {
        const auto name = words[0].substr(0, words[0].find('='));
        if (!config::is_variable_name(name))
            return;
        call.env[name] = take_first(words).substr(name.size() + 1);
    }
}

/// Replaces `-c SCRIPT` by the script's one command.
bool unwrap_shell(Words& words, ArtisanCall& call) {
    std::string flags;
    while (words.size() > 1 && words[0].starts_with('-'))
        flags += take_first(words);
    if (words.size() != 1 || !flags.ends_with('c') || flags.find_first_not_of("-cle") != std::string::npos ||
        words[0].find('\n') != std::string::npos)
        return false;
    call.login_shell = flags.find('l') != std::string::npos;
    const auto script = config::split_command(words[0], config::Quoting::posix);
    words = script.words;
    if (words.size() > 2 && words[0] == "cd" && (words[2] == "&&" || words[1].ends_with(';'))) {
        take_first(words);
        auto target = take_first(words);
        if (target.ends_with(';'))
            target.pop_back();
        else
            take_first(words);
        if (target.find_first_of("$`~*?") != std::string::npos)
            return false;
        call.directory = path_from(call.directory, target);
    }
    while (!words.empty()) {
        const auto is_redirection = [](const std::string& word) {
            const auto at = word.find_first_not_of("12&");
            return at <= 1 && word[at] == '>' && word.find_first_of(";|") == std::string::npos;
        };
        const auto size = words.size();
        if (is_redirection(words.back()))
            words.pop_back();
        else if (size > 1 && is_redirection(words[size - 2]) && words[size - 2].ends_with('>'))
            words.resize(size - 2);
        else
            break;
        call.redirected = true;
    }
    const auto needs_shell = [](const std::string& word) {
        return word.find_first_of("|&;<>()$`*?~#") != std::string::npos;
    };
    if (script.unfinished || std::ranges::any_of(words, needs_shell))
        return false;
    take_assignments(words, call);
    return true;
}

bool unwrap_nice(Words& words, ArtisanCall& call) {
    std::string amount = "10";
    if (!words.empty() && words[0].starts_with('-')) {
        const auto option = take_first(words);
        if (option == "-n" || option == "--adjustment")
            amount = take_first(words);
        else if (option.starts_with("--adjustment="))
            amount = option.substr(option.find('=') + 1);
        else if (option.starts_with("-n"))
            amount = option.substr(2);
        else
            amount = option.substr(1);
    }
    const auto number = config::parse_integer(amount);
    call.nice = std::clamp(call.nice + std::clamp(number.value_or(0), -40L, 40L), -20L, 19L);
    return number.has_value();
}

/// Takes off the wrapper that starts with `word`. False if it is unknown, or does more than run its command.
bool unwrap(const std::string& word, Words& words, ArtisanCall& call) {
    static const std::set<std::string> shells{"sh", "bash", "dash", "ash", "zsh"};
    const auto name = base_name(word);
    if (name == "env") {
        take_assignments(words, call);
        return true;
    }
    if (name == "nice")
        return unwrap_nice(words, call);
    if (shells.contains(name))
        return unwrap_shell(words, call);
    return word == "exec";
}

void take_php_options(Words& words, ArtisanCall& call) {
    while (!words.empty() && words[0].starts_with('-')) {
        const auto option = take_first(words);
        if (option != "-f")
            call.php.push_back(option);
        if (option == "-d" || option == "-c" || option == "--define" || option == "--php-ini")
            call.php.push_back(take_first(words));
    }
}

/// As Symfony's console does: a value follows its option after `=`, or as the next word.
void read_arguments(Words words, ArtisanCall& call) {
    static const std::set<std::string> valued{"queue",
                                              "timeout",
                                              "tries",
                                              "backoff",
                                              "delay",
                                              "sleep",
                                              "rest",
                                              "memory",
                                              "max-jobs",
                                              "max-time",
                                              "stop-when-empty-for"};
    static const std::set<std::string> flags{"force", "once", "daemon", "stop-when-empty"};
    while (!words.empty()) {
        auto word = take_first(words);
        const auto equals = word.find('=');
        const auto name = word.starts_with("--") ? word.substr(2, equals - 2) : "";
        const bool takes_value = valued.contains(name) || name == "name" || name == "env";
        if (takes_value && equals == std::string::npos && !words.empty() && !words[0].starts_with('-'))
            word += "=" + take_first(words);
        const auto value_start = std::string_view("--=").size() + name.size();
        if (valued.contains(name) || flags.contains(name))
            call.options[name] = word.substr(std::min(word.size(), value_start));
        else if (word.starts_with('-'))
            call.other_options.push_back(word);
        else if (call.command.empty())
            call.command = word;
        else
            call.arguments.push_back(word);
    }
}

} // namespace

std::optional<ArtisanCall> find_artisan_call(Words words, const std::string& directory) {
    constexpr std::size_t word_limit = 1'000;
    ArtisanCall call{.directory = path_from("", directory)};
    while (!words.empty() && words.size() < word_limit && call.php.empty() &&
           base_name(words[0]) != "artisan") {
        const auto word = take_first(words);
        const auto name = base_name(word);
        if (name.starts_with("php") || name.starts_with(variable_start)) {
            call.php = {word};
            take_php_options(words, call);
        } else {
            const bool unwrapped = unwrap(word, words, call);
            if (!unwrapped)
                return std::nullopt;
        }
    }
    if (words.empty() || words.size() >= word_limit || base_name(words[0]) != "artisan")
        return std::nullopt;
    const std::filesystem::path artisan = path_from(call.directory, take_first(words));
    call.app_directory = artisan.parent_path();
    read_arguments(std::move(words), call);
    return call;
}

bool runs_worker(const Words& words) {
    return std::ranges::any_of(words, [](const std::string& word) {
        return word.find("queue:work") != std::string::npos || word.find("queue:listen") != std::string::npos;
    });
}

} // namespace drover::setup

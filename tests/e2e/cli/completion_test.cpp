#include <algorithm>
#include <filesystem>
#include <sstream>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "os/files.hpp"
#include "support/site.hpp"

using namespace e2e;

namespace {

/// A command line, and the words that are offered at its end.
using Offers = std::map<std::string, std::set<std::string>>;

Words words_in(std::string text) {
    std::ranges::replace(text, ',', ' ');
    std::istringstream stream(text);
    return {std::istream_iterator<std::string>(stream), {}};
}

/// Adds the options and subcommands in the help of `line`, and in theirs.
void read_help(const std::string& line, Offers& into) {
    auto command = words_in(line + " --help");
    command[0] = DROVER_BINARY;
    const auto help = run(command);
    REQUIRE_MESSAGE(help.status == 0, help.text);
    into[line + " -"] = {"-c", "--config", "--socket"}; // these may also follow a command
    std::string heading;
    for (const auto& row : split(help.text, '\n')) {
        const auto words = words_in(row);
        if (words.empty() || row.starts_with("            ")) // a description goes on
            continue;
        if (row[0] != ' ') {
            heading = lower(row);
        } else if (heading == "subcommands:") {
            into[line + " "].insert(words[0]);
            read_help(line + " " + words[0], into);
        } else if (heading == "options:") {
            for (auto word = words.begin(); word != words.end() && word->starts_with('-'); ++word)
                into[line + " -"].insert(*word);
        }
    }
}

/// What the shell offers at the end of each line.
Offers complete(const Site& site, const std::string& shell, const Offers& lines) {
    os::Command command{.argv = {shell, "-f", SOURCE_ROOT "/tests/e2e/cli/complete." + shell,
                                 SOURCE_ROOT "/packaging/completion/drover." + shell},
                        .env = os::own_environment(),
                        .directory = site.root + "/here"};
    command.env["PATH"] =
        std::filesystem::path(DROVER_BINARY).parent_path().string() + ":" + variable("PATH");
    for (const auto& entry : lines)
        command.argv.push_back(entry.first);
    Child completer(command);
    REQUIRE_MESSAGE(completer.wait() == 0, completer.text());
    std::istringstream answers(completer.text());
    Offers offers;
    for (const auto& entry : lines) {
        std::string answer;
        std::getline(answers, answer);
        auto& words = offers[entry.first];
        for (const auto& word : words_in(answer))
            words.insert(word.ends_with('/') ? word.substr(0, word.size() - 1) : word);
    }
    return offers;
}

void check_shell(Site& site, const std::string& shell) {
    Offers expected;
    read_help("drover", expected);
    // Otherwise a new layout of the help would leave nothing to check.
    REQUIRE(expected["drover "].contains("restart"));
    REQUIRE(expected["drover restart -"].contains("--wait-drained"));

    site.top_keys = "programs: {tunnel: {command: sh, autostart: false, count: 2}}";
    site.app_keys = "programs: {clock: {command: sh, autostart: false}}";
    site.configure("main: {workers: 0}");
    site.start_master();
    std::filesystem::create_directories(site.root + "/here/folder");
    put(site.root + "/here/file", "");
    expected.insert({{"drover -c ", {"file", "folder"}},
                     {"drover failed f", {"flush", "forget"}},
                     {"drover check --boot ", {"folder"}},
                     {"drover -c ../drover.yaml pause ", {"shop", "shop/main"}},
                     {"drover -c ../drover.yaml pause shop ", {}},
                     {"drover -c ../drover.yaml stop ", {"shop/clock", "tunnel"}},
                     {"drover status --json --config=../drover.yaml ", {"shop"}},
                     {"drover --socket nowhere status ", {}}});
    for (const auto& entry : complete(site, shell, expected)) {
        INFO("at the end of `", entry.first, "`");
        CHECK(fmt::to_string(fmt::join(entry.second, " ")) ==
              fmt::to_string(fmt::join(expected[entry.first], " ")));
    }
}

} // namespace

TEST_CASE_FIXTURE(Site, "completion in bash offers every command and option, and the master's names") {
    check_shell(*this, "bash");
}

TEST_CASE_FIXTURE(Site, "completion in zsh offers every command and option, and the master's names") {
    SKIP_UNLESS(os::find_program("zsh", {}, "/").has_value(), "zsh is not installed");
    check_shell(*this, "zsh");
}

TEST_CASE("`help` gives the same text as --help") {
    CHECK(run({DROVER_BINARY, "help"}).text == run({DROVER_BINARY, "--help"}).text);
    const auto help = run({DROVER_BINARY, "help", "import", "horizon"});
    CHECK(help.status == 0);
    CHECK_HAS(help.text, "--env");
    CHECK_HAS(help.text, "-c FILE");
}

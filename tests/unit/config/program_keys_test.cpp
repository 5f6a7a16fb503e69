// Programs, logs, and variables from the environment.

#include "config/files.hpp"

#include <unistd.h>

#include "config/command_line.hpp"

using namespace drover;
using namespace drover::config;
using test::ConfigFiles;

namespace {

using Argv = std::vector<std::string>;

std::string top_program(const std::string& keys) {
    return "programs:\n  p:\n    " + join(split(keys, '\n'), "\n    ") + "\n";
}

} // namespace

TEST_CASE_FIXTURE(ConfigFiles, "config: a program takes its defaults from its app, or from the master") {
    write("web/file", "");
    const auto config = good(app("env: {A: a, B: b}, programs: {plain: {command: sh}, own: "
                                 "{command: sh, directory: web, user: root, env: {B: c}}}") +
                             "programs: {top: {command: sh}, near: {command: sh, directory: web}}");
    const auto& shop = config.apps.at(0);
    CHECK(shop.pools.empty());
    CHECK(shop.programs.at(0) == Program{"plain", {{"sh"}, "", shop.launch.user, shop.launch.env}});
    const auto& own = shop.programs.at(1).invocation;
    CHECK(own.directory == "web");
    CHECK(own.user.uid == 0);
    CHECK(own.env == decltype(own.env){{"A", "a"}, {"B", "c"}});
    CHECK(config.programs.at(0).invocation.directory == "/");
    CHECK(config.programs.at(0).invocation.user.uid == geteuid());
    CHECK_FALSE(config.programs.at(0).restart_on_deploy);
    CHECK(config.programs.at(1).invocation.directory == root + "/web");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: every key of a program") {
    const auto program =
        good(app("programs: {p: {command: [sh, '', ' a ', '80{instance}'], count: 0, "
                 "first_instance: 3, umask: 027, order: -2, autostart: no, restart: On_Failure, "
                 "exit_codes: [0, 2], stop_signal: sigquit, stop_group: true, stop_timeout: 1m, "
                 "restart_on_deploy: false}}"))
            .apps.at(0)
            .programs.at(0);
    CHECK(program == Program{"p",
                             {{"sh", "", " a ", "80{instance}"}, "", program.invocation.user, {}, 027, 3},
                             0,
                             -2,
                             false,
                             Restart::on_failure,
                             {0, 2},
                             SIGQUIT,
                             true,
                             60,
                             false});
    for (const std::string name : {"INT", "int", "SIGINT", "2"})
        CHECK(good(top_program("command: sh\nstop_signal: " + name)).programs.at(0).stop_signal == SIGINT);
}

TEST_CASE("config: a command is split as a shell would") {
    const auto words = [](const char* text) { return split_command(text, Quoting::posix).words; };
    CHECK(words(" a  'b c'\t\"d 'e'\"f\n'' g\\ h ") == Argv{"a", "b c", "d 'e'f", "", "g h"});
    CHECK(words(R"(a "\"\$\n" '\"' $HOME *)") == Argv{"a", R"("$\n)", R"(\")", "$HOME", "*"});
    CHECK(words("a \\\n b") == Argv{"a", "b"});
    CHECK(split_command("\"\\$\" \\\n", Quoting::python).words == Argv{"\\$", "\n"});
    CHECK(split_command("a ';' \\| \"&\"", Quoting::posix).shell_operator == 0);
}

TEST_CASE_FIXTURE(ConfigFiles, "config: bad programs") {
    for (const auto& [keys, expected] : std::vector<std::pair<std::string, std::string>>{
             {"count: 1", "drover.yaml:2: programs.p: has no `command`"},
             {"command:", "expected a command"},
             {"command: []", "expected a command"},
             {"command: [sh, {instance}]", "put it in quotes"},
             {"command: [sh, 80{instance}]", "`{instance}` in quotes"},
             {"command: sh && sh", "`&` has no effect; quote it, or write sh -c"},
             {"command: sh >log", "`>` has no effect"},
             {"command: sh 'a", "ends inside quotes"},
             {"command: A=b sh", "set the variable under `env`"},
             {"count: 1001", "from 0 to 1000"},
             {"umask: 088", "octal"},
             {"umask: 1000", "octal"},
             {"restart: true", "expected always, on-failure or never, not `true`"},
             {"exit_codes: [256]", "from 0 to 255"},
             {"stop_signal: 0", "expected a signal"},
             {"stop_signal: HALT", "expected a signal"},
             {"user: no-such-user", "the master's user"},
             {"restart_on_deploy: true", "only an app's programs are restarted"},
             {"numprocs: 2", "did you mean `count`?"}})
        refuses(top_program(keys), expected);
    refuses("programs: {p: sh}", "expected a map");
    refuses("programs: {a/b: {command: sh}}", "rename it");
    refuses(app("pools: {p: {}}, programs: {p: {command: sh}}"), "a pool of this app has the same name");
    refuses(pool("") + "programs: {shop: {command: sh}}", "the app at drover.yaml:2 has the same name");
    refuses(top_program("command: sh\nenv: {A: " + std::string(140'000, 'x') + "}"), "more than 128 KiB");
    std::string many = "programs:\n";
    for (int i = 0; i <= 500; ++i)
        many += "  p" + std::to_string(i) + ": {command: /bin/sh}\n";
    refuses(many, "more than 500 programs");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: a program's missing files are warnings") {
    for (const auto* keys : {"command: no-such-program", "command: sh\ndirectory: gone"}) {
        const auto loaded = load(top_program(keys));
        CHECK(!loaded.problems.has_errors());
        CHECK(problems(loaded).find("warning: programs.p.") != std::string::npos);
    }
}

TEST_CASE_FIXTURE(ConfigFiles, "config: an included file holds programs") {
    write("more.yaml", top_program("command: sh"));
    CHECK(good("include: more.yaml").programs.size() == 1);
    refuses("include: more.yaml\n" + top_program("command: sh"), "this program is already defined at");
}

TEST_CASE_FIXTURE(ConfigFiles, "config: only root may run another user's program") {
    auto loaded =
        load(app("programs: {p: {command: sh, user: root}}") + top_program("command: sh\nuser: root"));
    const bool was_root = geteuid() == 0;
    REQUIRE((!was_root || seteuid(loaded.config.apps.at(0).launch.user.uid) == 0));
    require_runnable(loaded, "f");
    REQUIRE((!was_root || seteuid(0) == 0));
    CHECK(problems(loaded).find("f: apps.shop.programs.p.user: only root") != std::string::npos);
    CHECK(problems(loaded).find("f: programs.p.user: only root") != std::string::npos);
}

TEST_CASE_FIXTURE(ConfigFiles, "config: logs") {
    const auto config = good("log: {format: JSON, file: all.log, max_size: 1G, keep: 0}\n" +
                             app("pools: {main: {}}, log: {file: /var/log/shop.log}"));
    CHECK(config.log_format == LogFormat::json);
    CHECK(config.log == LogFile{root + "/all.log", 1024 * megabyte, 0});
    CHECK(config.apps.at(0).log == LogFile{"/var/log/shop.log"});
    refuses("log: {format: xml}", "expected text or json");
    refuses("log: a.log", "as in {file:");
    refuses("log: {file: .}", "is a directory");
    refuses(app("log: {format: json}"), "all logs share one format");
    refuses("log: {file: a}\n" + app("log: {file: ./a}"), "another log is already written to a;");
    CHECK(problems(load("log: {keep: 1}\n" + pool(""))).find("add `file`") != std::string::npos);
}

TEST_CASE_FIXTURE(ConfigFiles, "config: variables") {
    setenv("UNIT_COUNT", "3", 1);
    setenv("UNIT_EMPTY", "", 1);
    setenv("UNIT_SECRET", "hunter2 it's; ${UNIT_COUNT}", 1);
    const auto value = [&](const std::string& written) {
        return good(top_program("command: sh\nenv:\n  A: " + written)).programs.at(0).invocation.env.at("A");
    };
    CHECK(good(pool("workers: '${UNIT_COUNT}'")).apps.at(0).pools.at(0).max_workers == 3);
    CHECK(value("a${UNIT_COUNT}b${UNIT_COUNT:-9}") == "a3b3");
    CHECK(value("${UNIT_UNSET:-a b}${UNIT_EMPTY:-c}${UNIT_EMPTY}${UNIT_UNSET:-}") == "a bc");
    CHECK(value("$${UNIT_COUNT} $UNIT_COUNT $$ $$${x") == "${UNIT_COUNT} $UNIT_COUNT $$ $${x");
    CHECK(value("${UNIT_SECRET}") == "hunter2 it's; ${UNIT_COUNT}");
    CHECK(good(top_program("command: sh \"${UNIT_SECRET}\" ${UNIT_SECRET}"))
              .programs.at(0)
              .invocation.command ==
          Argv{"sh", "hunter2 it's; ${UNIT_COUNT}", "hunter2", "it's;", "${UNIT_COUNT}"});

    const auto loaded =
        load("socket: s\n" + top_program("command: ${UNIT_SECRET} ${UNIT_UNSET}\ncount: ${UNIT_SECRET}"));
    CHECK(problems(loaded) ==
          "drover.yaml:4: programs.p.command: the environment has no UNIT_UNSET; set it, or write "
          "${UNIT_UNSET:-default}\ndrover.yaml:5: programs.p.count: expected a whole number from 0 to 1000, "
          "not the value of `${UNIT_SECRET}`");
    // A client, whose environment is not the master's, still finds the socket.
    CHECK(loaded.config.socket == root + "/s");
    for (const std::string written : {"${", "${}", "${1A}", "${A-b}", "${A"})
        refuses("socket: " + written, "write a variable as ${NAME}");
    refuses("socket: ${A:-${B}}", "a default cannot hold another variable");
    refuses(pool("workers: ${UNIT_COUNT}"), "drover.yaml:3: inside { } or [ ]");
    refuses(top_program("command: [sh, ${UNIT_COUNT}]"), "drover.yaml:3: inside { } or [ ]");
}

TEST_CASE_FIXTURE(ConfigFiles, "schedule: its forms, and what would run each task twice or never") {
    const auto app = [&](const std::string& keys) {
        return load("apps: {shop: {directory: ., user: nobody, " + keys + "}}");
    };
    CHECK(app("schedule: yes").config.apps.at(0).schedule == config::Schedule{true, false});
    CHECK(app("fleet: true, Schedule: {Hosts: ONE}").config.apps.at(0).schedule ==
          config::Schedule{true, true});
    CHECK(problems(app("schedule: {hosts: one}")).find("needs a fleet") != std::string::npos);
    CHECK(problems(app("schedule: false")).find("defines no pool") != std::string::npos);

    const std::string program = "programs: {cron: {command: php artisan schedule:work";
    CHECK(problems(app("schedule: true, " + program + "}}")).find("run twice") != std::string::npos);
    CHECK_FALSE(app("schedule: true, " + program + ", env: {TENANT: b}}}").problems.has_errors());
    CHECK(app(program + "}}").config.apps.at(0).programs.at(0).stop_timeout == 0);
    CHECK(app(program + ", stop_timeout: 45s}}").config.apps.at(0).programs.at(0).stop_timeout == 45);
}

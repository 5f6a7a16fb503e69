// Supervisor's files, through the importer and then the loader.

#include <algorithm>

#include "config/files.hpp"
#include "setup/import/supervisor/importer.hpp"

using namespace drover;

namespace {

using Words = std::vector<std::string>;
using Env = std::map<std::string, std::string>;

/// In the files here, `@` stands for the app's directory.
class Import : public test::ConfigFiles {
public:
    Import() {
        write("php", "");
        std::filesystem::permissions(root + "/php", std::filesystem::perms::owner_all);
    }

    setup::Draft draft(std::string text) {
        for (auto at = text.find('@'); at != std::string::npos; at = text.find('@', at + root.size()))
            text.replace(at, 1, root);
        write("supervisord.conf", text);
        auto result = setup::import_supervisor({root + "/supervisord.conf"});
        notes = join(result.notes(), "\n");
        return result;
    }

    config::Config imported(const std::string& text) {
        const auto yaml = draft(text).yaml();
        const auto loaded = load(yaml);
        REQUIRE_MESSAGE(!loaded.problems.has_errors(), yaml, problems(loaded));
        return loaded.config;
    }

    config::App worker(const std::string& command, const std::string& keys = "") {
        return imported("[program:w]\nuser=nobody\nautorestart=true\ncommand=" + command + "\n" + keys)
            .apps.at(0);
    }

    config::Pool pool_for(const std::string& options, const std::string& keys = "") {
        return worker("@/php @/artisan " + options, keys).pools.at(0);
    }

    config::Program program(const std::string& keys) {
        return imported("[program:p]\n" + keys).programs.at(0);
    }
    Words words(const std::string& lines) { return program(lines).invocation.command; }
    Env env(const std::string& value) { return program("command=true\nenvironment=" + value).invocation.env; }

    std::string refusal(const std::string& text) {
        try {
            draft(text);
        } catch (const setup::InputError& error) {
            return error.what();
        }
        return "accepted";
    }

    [[nodiscard]] bool noted(const std::string& part) const { return notes.find(part) != std::string::npos; }

    std::string notes;
};

} // namespace

TEST_CASE_FIXTURE(Import, "import supervisor: a worker becomes a pool that behaves as before") {
    const auto pool =
        pool_for("queue:work sqs --queue=high,low --tries 3 --timeout=90 --backoff=1,10 --sleep=0.5 "
                 "--rest=2 --memory=512M --max-jobs=100 --max-time=3600 --force --name=x -v",
                 "numprocs=8");
    CHECK(pool == config::Pool{.name = "w",
                               .queues = {{"high"}, {"low"}},
                               .balance = config::Balance::priority,
                               .min_workers = 8,
                               .max_workers = 8,
                               .max_jobs = 100,
                               .max_time = 3600,
                               .memory = 512 * megabyte,
                               .work = {.connection = "sqs",
                                        .timeout = 90,
                                        .tries = 3,
                                        .backoff = "1,10",
                                        .sleep = 0.5,
                                        .rest = 2,
                                        .force = true,
                                        .args = {"--name=x", "-v"}}});
    CHECK(pool_for("queue:work --daemon") == config::Pool{.name = "w", .max_workers = 1});
    CHECK(pool_for("queue:work --delay=5").work.backoff == "5");
    CHECK(pool_for("queue:listen").max_jobs == 1);
    CHECK(pool_for("queue:work", "autostart=no").max_workers == 0);
    CHECK(pool_for("queue:work --tries=many").work.tries == 1);
    CHECK(noted("--tries=many is left out"));
}

TEST_CASE_FIXTURE(Import, "import supervisor: a worker is found behind its wrappers") {
    const auto app =
        worker("bash -lc 'cd @ && A=1 exec nice -n 5 @/php -d x=y artisan queue:work >>w.log 2>&1'");
    CHECK(app.launch.directory == root);
    CHECK(app.launch.php == Words{root + "/php", "-d", "x=y"});
    CHECK(app.launch.env == Env{{"A", "1"}});
    CHECK(app.pools.at(0).work.nice == 5);
    CHECK(noted("login shell"));
    CHECK(noted("redirection"));
    CHECK(worker("env B=2 nice @/php artisan queue:work", "directory=@/").pools.at(0).work.nice == 10);

    for (const std::string command :
         {"docker exec app php artisan queue:work", "sh -c 'sleep 5 && php @/artisan queue:work'",
          "sh -c 'php @/artisan queue:work --queue=$Q'", "sh -c 'php @/artisan queue:work | tee log'"}) {
        CAPTURE(command);
        const auto config = imported("[program:p]\ncommand=" + command);
        CHECK(config.apps.empty());
        CHECK(config.programs.size() == 1);
        CHECK(noted("stays a program"));
    }
    CHECK(draft("[program:w]\ncommand=php artisan queue:work").yaml().find("${APP_DIRECTORY}") !=
          std::string::npos);
    CHECK(noted("does not say where artisan is"));
}

TEST_CASE_FIXTURE(Import, "import supervisor: other commands become programs") {
    CHECK(
        program(
            "command=true {a} %(process_num)d\nnumprocs=3\nnumprocs_start=1\nuser=nobody\ndirectory=@\n"
            "umask=027\nautostart=off\nexitcodes=0, 2\nstopsignal=quit\nstopasgroup=YES\nstopwaitsecs=30") ==
        config::Program{.name = "p",
                        .invocation = {.command = {"true", "{a}", "{instance}"},
                                       .directory = root,
                                       .user = program("command=true\nuser=nobody").invocation.user,
                                       .umask = 027,
                                       .first_instance = 1},
                        .count = 3,
                        .autostart = false,
                        .restart = config::Restart::on_failure,
                        .exit_codes = {0, 2},
                        .stop_signal = SIGQUIT,
                        .stop_group = true,
                        .stop_timeout = 30,
                        .restart_on_deploy = false});
    CHECK(program("command=true\nautorestart=true").restart == config::Restart::always);
    CHECK(program("command=true\nautorestart=false").restart == config::Restart::never);
    CHECK(program("command=true\nstopwaitsecs=0").stop_timeout == doctest::Approx(0.001));

    const auto padded = imported("[program:p]\ncommand=true 80%(process_num)02d\nnumprocs=2").programs;
    REQUIRE(padded.size() == 2);
    CHECK(padded[1].invocation.command == Words{"true", "8001"});

    const auto ordered =
        imported("[program:a]\ncommand=true\npriority=1\n[program:b]\ncommand=true\npriority=5\n"
                 "[group:g]\nprograms=a\npriority=9")
            .programs;
    CHECK(ordered.at(0).order > ordered.at(1).order);
}

TEST_CASE_FIXTURE(Import, "import supervisor: what shares a directory, user, PHP and variables is one app") {
    const auto apps = imported("[DEFAULT]\nuser=nobody\ndirectory=@\n"
                               "[program:cron]\ncommand=@/php artisan pulse:check\n"
                               "[program:a]\ncommand=@/php artisan queue:work\n"
                               "[program:b]\ncommand=@/php @/artisan queue:work\n"
                               "[program:c]\ncommand=@/php artisan queue:work\nenvironment=A=1\n")
                          .apps;
    REQUIRE(apps.size() == 2);
    CHECK(apps[0].pools.size() == 2);
    CHECK(apps[0].programs.at(0).name == "cron");
    CHECK(apps[1].launch.env == Env{{"A", "1"}});
    CHECK(noted("an app of its own"));
}

TEST_CASE_FIXTURE(Import,
                  "import supervisor: a scheduler becomes `schedule`, unless that would behave otherwise") {
    const auto has_schedule = [&](const std::string& keys) {
        const auto app =
            worker("@/php @/artisan queue:work", "[program:s]\nuser=nobody\ndirectory=@\n" + keys);
        CHECK(app.programs.empty() == app.schedule.enabled);
        return app.schedule.enabled;
    };
    CHECK(has_schedule("command=@/php artisan schedule:work"));
    CHECK(noted("became `schedule: true`"));
    CHECK(has_schedule("command=sh -c 'while true; do @/php artisan schedule:run; sleep 60; done'"));
    CHECK(has_schedule("command=sh -c '@/php artisan schedule:run && sleep 60'\nautorestart=true"));
    CHECK_FALSE(has_schedule("command=@/php artisan schedule:run"));
    CHECK_FALSE(has_schedule("command=@/php artisan schedule:work --env=staging"));
    CHECK_FALSE(has_schedule("command=@/php artisan schedule:work\nautostart=false"));
    CHECK(noted("does not always start by itself"));
    CHECK(imported("[program:s]\nuser=nobody\ncommand=@/php @/artisan schedule:work")
              .apps.at(0)
              .schedule.enabled);
}

TEST_CASE_FIXTURE(Import, "import supervisor: a program below a pool outlasts its jobs") {
    const auto orders = [&](const std::vector<int>& pools, const std::vector<int>& programs) {
        std::string text;
        for (const int each : pools)
            text += "[program:w" + std::to_string(each) +
                    "]\nuser=nobody\ncommand=@/php @/artisan queue:work\npriority=" + std::to_string(each) +
                    "\n";
        for (const int each : programs)
            text += "[program:p" + std::to_string(each) +
                    "]\ncommand=true\npriority=" + std::to_string(each) + "\n";
        const auto config = imported(text);
        std::vector<int> result;
        result.reserve(programs.size());
        for (const int each : programs)
            result.push_back(
                std::ranges::find(config.programs, "p" + std::to_string(each), &config::Program::name)
                    ->order);
        return result;
    };
    CHECK(orders({999}, {1}) == std::vector{-1});
    CHECK(orders({999}, {1, 5, 999, 1000}) == std::vector{-2, -1, 0, 1});
    CHECK(orders({5, 999}, {10}) == std::vector{-1});
    CHECK(orders({5}, {10}) == std::vector{1});
    CHECK(orders({}, {1}) == std::vector{0});
}

TEST_CASE_FIXTURE(Import, "import supervisor: a program does not get the workers' PHP") {
    const std::string cron = "[program:cron]\nuser=nobody\ndirectory=@\ncommand=php artisan pulse:check";
    CHECK(worker("@/php -d memory_limit=64M @/artisan queue:work", cron).programs.at(0).invocation.command ==
          Words{"env", "php", "artisan", "pulse:check"});
    CHECK(draft("[program:w]\nuser=nobody\ncommand=php @/artisan queue:work\n" + cron)
              .yaml()
              .find("command: php artisan") != std::string::npos);
}

TEST_CASE_FIXTURE(Import, "import supervisor: a secret is known by its name or its shape") {
    const auto notes_for = [&](const std::string& lines) {
        write("secrets.conf", "[program:p]\ncommand=true\n" + lines);
        return join(setup::import_supervisor({root + "/secrets.conf"}).notes(), "\n");
    };
    for (const std::string lines :
         {"environment=DATABASE_URL=\"mysql://u:hunter2@host/db\"", "environment=DB_PWD=hunter2",
          "environment=SENTRY_DSN=hunter2", "environment=SECRET_KEY_BASE=hunter2",
          "environment=A=\"https://hunter2@host\"", "command=env DB_PASSWORD=hunter2 true",
          "command=true --password=hunter2", "command=true redis://:hunter2@host"}) {
        const auto said = notes_for(lines);
        CHECK_MESSAGE(said.find("keep the file private") != std::string::npos, lines);
        CHECK(said.find("hunter2") == std::string::npos);
    }
    for (const std::string lines :
         {"environment=APP_URL=\"https://host/@me\"", "environment=PWD=/srv",
          "environment=A=\"mysql://u:%(ENV_P)s@host\"", "command=true --queue=secrets"})
        CHECK_MESSAGE(notes_for(lines).find("private") == std::string::npos, lines);
}

TEST_CASE_FIXTURE(Import,
                  "import supervisor: a variable as the argument is only guessed to be the connection") {
    draft("[program:w]\ncommand=php @/artisan queue:work %(ENV_OPTIONS)s");
    CHECK(noted("`connection: ${OPTIONS}` is a guess"));
    draft("[program:w]\ncommand=php @/artisan queue:work redis --queue=%(ENV_Q)s");
    CHECK_FALSE(noted("guess"));
}

TEST_CASE_FIXTURE(Import, "import supervisor: the dialect") {
    CHECK(words("COMMAND : true a ; b") == Words{"true", "a"});
    CHECK(words("command=true a;b c#d #e") == Words{"true", "a;b", "c#d"});
    CHECK(words("command=true a\n\n  ; remark\n\tuser=x") == Words{"true", "a", "user=x"});
    CHECK(words("command=true a \\\n  b") == Words{"true", "a", "\nb"});
    CHECK(words("command=false\ncommand=true") == Words{"true"});
    CHECK(words("command=false\n[program:p]\ncommand=true") == Words{"true"});
    CHECK(words(R"(command=true "a b" 'c"d' e\ f "\$g" > |)") ==
          Words{"true", "a b", "c\"d", "e f", "\\$g", ">", "|"});
    CHECK(words("command=true 5%% %(program_name)s %(group_name)s %(here)s") ==
          Words{"true", "5%", "p", "p", root});

    CHECK(env(R"(A="a, b",B='c"d',C=/e:f,)") == Env{{"A", "a, b"}, {"B", "c\"d"}, {"C", "/e:f"}});
    CHECK(env("\n  A=1,\n  B=\"\"") == Env{{"A", "1"}, {"B", ""}});
    CHECK_FALSE(noted("skips a part"));
    CHECK(env("A=a b") == Env{{"A", "a"}});
    CHECK(noted("skips a part"));
}

TEST_CASE_FIXTURE(Import, "import supervisor: untidy files read as the tidy one") {
    const auto tidy = imported("[program:w]\ncommand=@/php @/artisan queue:work\nnumprocs=2\nuser=nobody\n");
    for (const char* text : {
             "[program:w]\r\ncommand=@/php @/artisan queue:work\r\nnumprocs=2\r\nuser=nobody\r\n",
             "[program:w]\rcommand=@/php @/artisan queue:work\rnumprocs=2\ruser=nobody\r",
             "\xEF\xBB\xBF[program:w]\ncommand=@/php @/artisan queue:work\nnumprocs=2\nuser=nobody",
             "[program:w]\nCommand = @/php\t@/artisan  queue:work \nNUMPROCS: 2\nUser=nobody\n\n\n",
             "  [program:w] ; caf\xE9\n  command=@/php @/artisan queue:work\n  numprocs=2\n  user=nobody\n",
         }) {
        CAPTURE(text);
        CHECK(imported(text) == tidy);
    }
}

TEST_CASE_FIXTURE(Import, "import supervisor: includes are sorted, and go one level deep") {
    write("conf.d/2.conf", "[program:p]\ncommand=true %(here)s\n[include]\nfiles=../deep.conf");
    write("conf.d/1.conf", "[program:p]\ncommand=false\nnumprocs=2");
    write("deep.conf", "[program:deep]\ncommand=true");
    const auto programs =
        imported("[supervisord]\nenvironment=A=1\n[include]\nfiles=conf.d/*.conf none/*.conf").programs;
    REQUIRE(programs.size() == 1);
    CHECK(programs[0].invocation.command == Words{"true", root + "/conf.d"});
    CHECK(programs[0].invocation.env == Env{{"A", "1"}});
    CHECK(programs[0].count == 2);
    CHECK(noted("is not followed"));
    CHECK(noted("no file matches none/*.conf"));
}

TEST_CASE_FIXTURE(Import, "import supervisor: variables stay variables, and text stays text") {
    setenv("DROVER_IMPORTED", "7", 1);
    const auto pool =
        pool_for("queue:work --tries=%(ENV_DROVER_IMPORTED)s", "numprocs=%(ENV_DROVER_IMPORTED)s");
    CHECK(pool.work.tries == 7);
    CHECK(pool.max_workers == 7);
    CHECK(noted("DROVER_IMPORTED: came from supervisord's environment"));
    CHECK(words("command=true %(ENV_DROVER_IMPORTED)s\nenvironment=DROVER_IMPORTED=own") ==
          Words{"true", "own"});
    CHECK(words("command=sh -c 'echo ${DROVER_IMPORTED}'").at(2) == "echo ${DROVER_IMPORTED}");
    unsetenv("DROVER_IMPORTED");

    for (const std::string text : {"null", "~",  "no",   "010", "a: b", "*a", "&a",   "!a",    "[a]",  "{a",
                                   "- a",  "<<", "a\\n", "`a`", "|",    "é",  "${A}", "$${A}", "a\tb", "?"}) {
        CAPTURE(text);
        CHECK(env("A=\"" + text + "\"") == Env{{"A", text}});
        CHECK(words("command=true '" + text + "' >") == Words{"true", text, ">"});
        if (text.find('\t') == std::string::npos)
            CHECK(pool_for("queue:work --queue='" + text + "'").queues.size() == (text == "*a" ? 0 : 1));
    }
    CHECK(imported("[program:null]\ncommand=true").programs.at(0).name == "null");
    CHECK(imported("[program:-a/b: c]\ncommand=true").programs.at(0).name == "a-b:-c");
}

TEST_CASE_FIXTURE(Import, "import supervisor: nothing is dropped in silence") {
    pool_for("queue:work --timeout=10");
    CHECK(notes == "");
    CHECK(pool_for("queue:work --timeout=300", "stopwaitsecs=60").stop_timeout == 0);
    CHECK(noted("unsafe: a stop killed its job after 60s"));
    for (const auto& [lines, note] :
         Env{{"autorestart=unexpected", "stayed down after queue:restart"},
             {"startretries=5", "startretries"},
             {"stdout_logfile=/var/log/w.log", "stdout_*"},
             {"stopsignal=INT", "stopsignal"},
             {"umask=002", "umask"},
             {"priority=1", "priority"},
             {"colour=red", "`colour` is left out"},
             {"[eventlistener:x]\ncommand=true", "[eventlistener:x]: left out"},
             {"[Program:x]\ncommand=true", "[Program:x]: left out"},
             {"[program:x]\ncommand=sh -c \"a ; b\"", "x: left out"},
             {"environment=DB_PASSWORD=hunter2", "DB_PASSWORD: the file now holds"}}) {
        pool_for("queue:work --timeout=10", lines);
        CHECK_MESSAGE(noted(note), notes);
        CHECK_FALSE(noted("hunter2"));
    }
}

TEST_CASE_FIXTURE(Import, "import supervisor: a bad file is refused with its line, which is not quoted") {
    const std::string start = "[program:p]\ncommand=true\n";
    for (const auto& [text, expected] :
         Env{{"", "found no program"},
             {"a=hunter2", "conf:1: expected a section"},
             {start + "hunter2", "conf:3: expected key=value"},
             {start + "a=hunter2\x1b[0m", "conf:3: holds a control character"},
             {start + "numprocs=hunter2", "conf:3: numprocs: expected a whole number"},
             {start + "autostart=true\n user=hunter2", "the indented line below continues it"},
             {start + "environment=A=hunter2 B=2", "conf:3: environment: expected"},
             {start + "environment=A=\"hunter2", "conf:3: environment: a quote is never closed"},
             {start + "command=date +%Y hunter2", "conf:3: command: Supervisor refuses a `%`"},
             {start + "command=%(nothing)s", "Supervisor has no %(nothing)"},
             {start + "[group:g]\nprograms=q", "conf:3: the group lists `q`"},
             {"[program:p]\nuser=nobody", "conf:1: [program:p] has no command"}}) {
        const auto said = refusal(text);
        CHECK_MESSAGE(said.find(expected) != std::string::npos, said);
        CHECK(said.find("hunter2") == std::string::npos);
    }
    CHECK_THROWS_AS(setup::import_supervisor({root + "/missing.conf"}), setup::InputError);
    CHECK_THROWS_AS(setup::import_supervisor({root}), setup::InputError);
}

// Everything that a script or a file written for the last release may rely on is listed in tests/released.

#include <csignal>
#include <regex>

#include "os/files.hpp"
#include "support/web.hpp"

using namespace e2e;

namespace {

using Facts = std::set<std::string>;

Facts released_facts() {
    Facts facts;
    for (const auto& line :
         split(os::read_file(SOURCE_ROOT "/tests/released/interface.txt", 1 << 20), '\n')) {
        if (!line.empty() && line[0] != '#')
            facts.insert(line);
    }
    return facts;
}

/// One on each line.
std::string missing_from(const Facts& found, const Facts& wanted) {
    Words missing;
    std::ranges::set_difference(wanted, found, std::back_inserter(missing));
    return join(missing, "\n");
}

/// Uses every command and route of a master that has something to show in each, and notes what it finds.
struct Tour : WebSite {
    Facts facts;
    std::string failed_job;
    std::string batch;

    Tour(const std::string& master_binary, const std::string& client) {
        // Status has other fields without a template, and the list was made with one.
        setenv("DROVER_TEST_START", "template", 1);
        binary = master_binary;
        set_scene();
        binary = client;
        note_commands({});
        note_reports();
        note_metrics();
        note_actions();
    }

    void set_scene() {
        app_keys = "fleet: true\nprograms: {clock: {command: sleep 1000}}\n"
                   "alerts: {command: [sh, -c, 'env >" +
                   shared("env") + "; cat >" + shared("new") + "; mv " + shared("new") + " " +
                   shared("alert") + "']}";
        top_keys += "programs: {bell: {command: sleep 1000}}";
        start("main: {workers: 1, fleet_max_workers: 5}");
        run_job({{"kind", "Tagged"}});
        batch =
            php("return app(\\Illuminate\\Bus\\Dispatcher::class)->batch([new Task('bad', 'throw', 'no')])"
                "->allowFailures()->dispatch()->id;");
        AWAIT(failed_jobs().size() == 1);
        failed_job = failed_jobs()[0]["id"];
        // So that `finished_at` has a type. A cancelled batch would have one too, but its job cannot be
        // retried.
        php("app(\\Illuminate\\Bus\\BatchRepository::class)->markAsFinished('" + batch + "');");
        hold("running");
        dispatch({{"id", "waiting"}});
        switch_to("broken", "throw new Exception('no');");
        REQUIRE(drover({"restart"}).status == 1);
        AWAIT(!os::read_if_there(shared("alert")).empty() && queue()["waiting"] == 1 &&
              pool()["workers"].size() == 1);
        AWAIT(api("figures")["apps"][0]["queues"].size() == 1);
    }

    void note_commands(Words command) {
        const auto name = join(command, " ");
        facts.insert("command drover " + name + (name.empty() ? "--help" : ""));
        command.emplace_back("--help");
        std::string heading;
        for (const auto& line : split(must(command), '\n')) {
            const auto words = split(trim(line), ' ');
            if (!line.starts_with(' '))
                heading = lower(line);
            else if (heading == "subcommands:" && line[2] != ' ')
                note_commands(split(trim(name + " " + words[0]), ' '));
            for (const auto& flag : heading == "options:" ? split(words[0], ',') : Words()) {
                if (flag.starts_with('-'))
                    facts.insert(fmt::format("flag {} {}", name.empty() ? "drover" : name, flag));
            }
        }
    }

    /// A field that is null here has no type to keep.
    void note_fields(const std::string& source, const Json& value, const std::string& path = "") {
        if (!path.empty())
            facts.insert(fmt::format("field {} {}", source, path));
        if (!path.empty() && !value.is_null())
            facts.insert(fmt::format("field {} {} is {}", source, path, value.type_name()));
        // The keys of `exits` are the reasons that have occurred. The metrics name them all.
        if (!value.is_structured() || path.ends_with(".exits"))
            return;
        for (const auto& [key, item] : value.items())
            note_fields(source, item, value.is_array() ? path + "[]" : fmt::format("{}.{}", path, key));
    }

    /// FAILED and BATCH stand for ids.
    Result use(const std::string& line) {
        auto words = split(line, ' ');
        std::ranges::replace(words, "FAILED", failed_job);
        std::ranges::replace(words, "BATCH", batch);
        auto result = drover(words);
        facts.insert(fmt::format("exit {} from {}", result.status, line));
        return result;
    }

    void call(const std::string& command, const std::string& query = "", const Json& body = nullptr) {
        Words options{"-H", bearer()};
        if (!body.is_null())
            options.insert(options.end(), {"-d", body.dump()});
        const auto page = fetch("/api/" + command + query, options);
        const auto route = fmt::format("{} /api/{}", body.is_null() ? "GET" : "POST", command);
        facts.insert(fmt::format("route {} gives {}", route, page.status));
        note_fields(route, Json::parse(page.body));
    }

    void note_reports() {
        for (const char* line : {"status --json", "status --fleet --json", "top --json --window 1h",
                                 "failed --json", "failed show FAILED --json", "batches --json",
                                 "batches show BATCH --json", "logs -n 1 --json shop/clock"})
            note_fields(line, Json::parse(use(line).text));
        for (const char* command :
             {"status", "fleet-status", "timeline", "recent", "failed-list", "batches-list"})
            call(command);
        call("figures", "?window=24h&queue=default");
        call("failed-show", "?ids=" + failed_job);
        call("batches-show", "?ids=" + batch);
        call("no-such-route");
        for (const char* path : {"/", "/healthz", "/metrics", "/api/status"})
            facts.insert(fmt::format("route GET {} without a token gives {}", path, fetch(path).status));
        note_fields("alert", Json::parse(os::read_if_there(shared("alert"))));
        for (const auto& line : split(os::read_if_there(shared("env")), '\n')) {
            if (line.starts_with("DROVER_ALERT_"))
                facts.insert("variable " + line.substr(0, line.find('=')));
        }
    }

    void note_metrics() {
        const std::regex label(R"re((\w+)="([^"]*)")re");
        for (const auto& line : split(fetch("/metrics").body, '\n')) {
            if (line.starts_with("# TYPE "))
                facts.insert("metric " + line.substr(7));
            const auto name = line.substr(0, line.find('{'));
            for (std::sregex_iterator each(line.begin(), line.end(), label), end; each != end; ++each) {
                const std::string key = (*each)[1];
                const bool is_fixed = key == "state" || key == "reason" || key == "outcome" || key == "le";
                facts.insert(fmt::format("metric {} has {}", name, is_fixed ? each->str() : key));
            }
        }
    }

    void note_actions() {
        use("restart");
        use("check --boot releases/broken");
        switch_to("two");
        const auto report = drover({"doctor", "--json"}).text;
        note_fields("doctor --json", Json::parse(report.substr(report.find('{'))));
        put(shared("supervisor.conf"), "[program:a]\ncommand=sleep 1\n");
        put(shared("bad.yaml"), "nonsense: 1");
        for (const char* line : {"--version",
                                 "check",
                                 "check --boot releases/two shop",
                                 "check -c shared/bad.yaml",
                                 "init current",
                                 "import supervisor shared/supervisor.conf",
                                 "import horizon current",
                                 "run",
                                 "status",
                                 "top",
                                 "status no-such-app",
                                 "status --socket run/none.sock",
                                 "no-such-command",
                                 "dashboard",
                                 "releases",
                                 "logs",
                                 "scale shop/main 1..2",
                                 "scale shop/main 2..1",
                                 "reload",
                                 "stop shop/clock",
                                 "start shop/clock",
                                 "restart bell",
                                 "restart shop",
                                 "pause shop/main",
                                 "pause --fleet",
                                 "failed show no-such-id",
                                 "failed --search no --queue default -n 5"})
            use(line);
        open("running");
        for (const char* line :
             {"failed retry FAILED --json", "failed forget --all --json", "failed prune --json",
              "failed flush --json", "batches prune --older-than 48h --json"})
            note_fields(line, Json::parse(use(line).text));
        for (const char* command : {"failed-retry", "failed-forget"})
            call(command, "", {{"all", true}});
        call("batches-retry", "", {{"ids", batch}});
        for (const char* line : {"batches forget BATCH", "resume --fleet", "resume shop/main",
                                 "restart --fleet", "restart --all --wait-drained"})
            use(line);
        for (const char* command :
             {"pause", "resume", "restart", "fleet-pause", "fleet-resume", "fleet-restart"})
            call(command, "", {{"target", "shop"}});
        for (const char* command : {"stop-program", "start"})
            call(command, "", {{"target", "shop/clock"}});
        call("scale", "", {{"target", "shop/main"}, {"min_workers", 1}, {"max_workers", 1}});
        for (const char* line : {"upgrade", "stop", "stop --now"})
            use(line);
        facts.insert(fmt::format("exit {} from a master that was stopped", master->wait()));
    }
};

} // namespace

TEST_CASE("released: every command, flag, exit status, field, route and metric is still there") {
    CHECK(missing_from(Tour(current_binary(), current_binary()).facts, released_facts()) == "");
}

TEST_CASE("released: its client finds all of that in this master") {
    NEEDS_RELEASE();
    CHECK(missing_from(Tour(current_binary(), released_binary()).facts, released_facts()) == "");
}

TEST_CASE("released: the list is what the release itself shows") {
    NEEDS_RELEASE();
    const auto facts = Tour(released_binary(), released_binary()).facts;
    if (const auto file = variable("DROVER_TEST_WRITE_INTERFACE"); !file.empty())
        put(file, missing_from({}, facts) + "\n");
    CHECK(missing_from(facts, released_facts()) == "");
    CHECK(missing_from(released_facts(), facts) == "");
}

TEST_CASE_FIXTURE(Site, "released: every YAML key is still read") {
    switch_to("one");
    const auto file = os::read_file(SOURCE_ROOT "/tests/released/every-key.yaml", 1 << 20);
    put(root + "/drover.yaml", file);
    CHECK_HAS(must({"check"}), "is valid: 1 app, 2 pools, 2 programs");
    NEEDS_RELEASE();
    binary = released_binary();
    must({"check"});
    const Json schema = Json::parse(os::read_file(binary + ".schema.json", 1 << 20)).flatten();
    const std::regex property("/properties/([a-z_]+)/");
    for (const auto& entry : schema.items()) {
        if (std::smatch key; std::regex_search(entry.key(), key, property))
            CHECK_MESSAGE(std::regex_search(file, std::regex("\\b" + key.str(1) + ":")), key.str(1));
    }
}

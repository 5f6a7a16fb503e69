// The history of attempts, and the figures and timeline that are kept with it.

#include <csignal>
#include <filesystem>

#include "jobs/history/sqlite.hpp"
#include "os/paths/state_files.hpp"
#include "support/fleet.hpp"
#include "support/jobs.hpp"

using namespace e2e;

namespace {

struct History : JobSite {
    [[nodiscard]] std::string file() const {
        return os::StateFiles(root + "/run/state", root + "/run/drover.sock").path_of("history", ".sqlite");
    }

    [[nodiscard]] long attempts() const { return counted({"--state", "ended"}); }
    void await_attempts(long count) const { AWAIT(attempts() == count); }
    [[nodiscard]] long done_today() const { return api("figures?window=24h")["apps"][0]["jobs"]["done"]; }
    [[nodiscard]] std::string history_problem() const { return status()["history_problem"].dump(); }

    void stop_master() {
        must({"stop"});
        master->wait();
    }
};

} // namespace

TEST_CASE_FIXTURE(History, "history: each attempt is a row that the filters find, and no payload is kept") {
    start("main: {queues: [default, mail], workers: 1, tries: 2}");
    dispatch({{"id", "7"}, {"kind", "Tagged"}, {"do", "throw"}, {"with", "Déclined"}, {"queue", "mail"}});
    dispatch({{"id", "70"}, {"kind", "Tagged"}, {"do", "dieOnce"}});
    dispatch({{"id", "plain"}, {"with", "card 4111111111111111"}});
    await_attempts(5);

    const Json of_seven = listed({"--state", "ended", "--tag", "order:7"});
    REQUIRE(of_seven.size() == 2);
    CHECK(of_seven[0]["outcome"] == "failed");
    CHECK(of_seven[0]["attempt"] == 2);
    CHECK(of_seven[1]["outcome"] == "released");
    CHECK(of_seven[1]["error"] == "RuntimeException: Déclined");
    CHECK(of_seven[1]["queue"] == "mail");
    CHECK(of_seven[1]["host"] == status()["host"]);
    CHECK(of_seven[1]["release"] == app()["release"]);
    CHECK(of_seven[1]["memory_bytes"] > 1 << 20);
    CHECK(only({"--tag", "order:70", "--error", "sigkill"})["outcome"] == "died");
    CHECK(found({"--error", "DÉCLINED"}) == 2);
    CHECK(found({"--state", "ended", "--class", "*Tagged*", "--queue", "default"}) == 2);
    CHECK(found({"--state", "ended", "--search", "billing", "--since", "1h"}) == 4);
    CHECK(found({"--state", "ended", "--until", "1h"}) == 0);
    CHECK(found() == 0);
    const Json page = jobs_json({"--state", "ended", "-n", "3"});
    CHECK(found({"--state", "ended", "--before", page["next"]}) == 2);

    CHECK(found({"--state", "ended", "--search", of_seven[0]["id"]}) == 2);
    const Json failed = shown(of_seven[0]["id"]);
    CHECK(failed["attempts"].size() == 2);
    CHECK_HAS(failed["arguments"].get<std::string>(), "Déclined");
    CHECK_HAS(must({"jobs", "show", id_of({"--state", "ended", "--class", "App\\Jobs\\Task"})}),
              "outcome     done");

    stop_master();
    CHECK_FALSE(contains(os::read_file(file(), 1 << 30), "4111111111111111"));
    CHECK((std::filesystem::status(file()).permissions() & std::filesystem::perms::all) ==
          (std::filesystem::perms::owner_read | std::filesystem::perms::owner_write));
}

TEST_CASE_FIXTURE(History,
                  "history: attempts, figures and the timeline outlast a stop, a kill and an upgrade") {
    start("main: {workers: 1}");
    must({"failed", "flush"});
    const auto event = api("timeline")["events"][0]["message"].dump();
    long jobs = 0;
    const auto run_and_check = [&] {
        run_job();
        ++jobs;
        AWAIT(done_today() == jobs);
        CHECK(count_in(api("timeline").dump(), event) == 1);
    };
    run_and_check();
    stop_master();
    start_master();
    run_and_check();
    must({"upgrade", current_binary()});
    run_and_check();

    // Nobody asks for this one before the kill.
    AWAIT(jobs::Database(file(), jobs::Database::Mode::must_exist).number("select count(*) from attempts") ==
          jobs);
    const int survivor = hold("survivor");
    master->signal(SIGKILL);
    master->wait();
    SUBCASE("a job ends while no master runs") {
        open("survivor");
        AWAIT(!is_alive(survivor));
        start_master();
    }
    SUBCASE("a job ends under the next master") {
        start_master();
        open("survivor");
    }
    ++jobs;
    await_attempts(jobs);
    run_and_check();
    CHECK(count_in(listed({"--state", "ended"}).dump(), R"("outcome":"done")") == jobs);
}

TEST_CASE_FIXTURE(
    History, "history: a locked, damaged, newer or full file costs history, says so, and delays no job") {
    start("main: {workers: 1}");
    run_job();
    await_attempts(1);
    SUBCASE("locked") {
        jobs::Database other(file(), jobs::Database::Mode::must_exist);
        other.execute("begin immediate");
        run_job();
        AWAIT(contains(history_problem(), "database is locked"));
        CHECK_HAS(must({"jobs", "--state", "ended"}), "warning: attempts are missing");
        CHECK_HAS(must({"status"}), "attempts are missing from the history");
        CHECK(attempts() == 1);
    }
    SUBCASE("damaged") {
        stop_master();
        put(file(), std::string(9000, 'x'));
        start_master();
        AWAIT(logged("the history starts anew, since its file is damaged"));
        CHECK(std::filesystem::file_size(file() + ".damaged") == 9000);
    }
    SUBCASE("of a later version") {
        stop_master();
        jobs::Database(file(), jobs::Database::Mode::must_exist).execute("pragma user_version = 2");
        const auto before = os::read_file(file(), 1 << 30);
        start_master();
        run_job();
        AWAIT(contains(history_problem(), "only a later version"));
        CHECK_HAS(drover({"jobs", "--state", "ended"}).text, "only a later version");
        stop_master();
        CHECK(os::read_file(file(), 1 << 30) == before);
        return;
    }
    SUBCASE("full") {
        AWAIT(processes("write-history").empty());
        const auto limit = [&](const char* size) {
            run({"prlimit", "--pid", std::to_string(master->pid()), size});
        };
        limit("--fsize=20000:unlimited");
        run_job();
        AWAIT(contains(history_problem(), "cannot write"));
        limit("--fsize=unlimited");
        AWAIT(processes("write-history").empty());
    }
    AWAIT(history_problem() == "null");
    dispatch({{"id", "last"}, {"kind", "Tagged"}});
    AWAIT(found({"--state", "ended", "--tag", "order:last"}) == 1);
}

TEST_CASE_FIXTURE(History, "history: a disk that hangs holds up neither jobs nor the master") {
    start("main: {workers: 1}");
    int writer = 0;
    AWAIT([&] {
        run_job();
        for (const int pid : processes("write-history"))
            writer = kill(pid, SIGSTOP) == 0 ? pid : 0;
        return writer != 0;
    }());
    dispatch({{"id", "meanwhile"}, {"count", 500}});
    AWAIT(ended("meanwhile") == 500);
    CHECK(status()["state"] == "running");
    kill(writer, SIGCONT);
    await_attempts(ended());
    AWAIT(processes("write-history").empty());
}

TEST_CASE_FIXTURE(History, "history: `false` keeps none, and a reload changes that") {
    const auto http = top_keys;
    top_keys = http + "history: false\n";
    start("main: {workers: 1}");
    hold("job");
    const auto id = id_of({});
    CHECK(shown(id)["attempts"].empty());
    open("job");
    finished("job");
    CHECK_HAS(drover({"jobs", "--state", "ended"}).text, "`history: false`");
    CHECK_FALSE(std::filesystem::exists(file()));

    top_keys = http + "history: {keep: 1h}\n";
    configure("main: {workers: 1}");
    CHECK_HAS(must({"reload"}), "history: changed");
    run_job();
    await_attempts(1);
    top_keys = http + "history: {keep: 1s}\n";
    configure("main: {workers: 1}");
    must({"reload"});
    await_attempts(0);
}

TEST_CASE_FIXTURE(History, "released: an upgrade begins a history, and shows the jobs of the old workers") {
    NEEDS_RELEASE();
    binary = released_binary();
    start("main: {workers: 2, tries: 3}");
    run_job();
    hold("old");
    must({"upgrade", current_binary()});
    binary = current_binary();
    const auto id = id_of({"--state", "running"});
    CHECK_HAS(shown(id)["arguments"].get<std::string>(), "id: \"old\"");
    must({"jobs", "cancel", id});
    run_job();
    await_attempts(2);
    stop_master();
    start_master();
    AWAIT(done_today() == 2);
    CHECK(started("old") == 1);
}

TEST_CASE_FIXTURE(Fleet, "fleet: a search for jobs covers every host, and names one that does not answer") {
    boot_all(3, "main: {workers: 1, tries: 3}");
    const auto ask = [&](Words words) {
        words.insert(words.begin(), "jobs");
        words.emplace_back("--json");
        return Json::parse(on(hosts[0], words).text);
    };
    for (const char* job : {"a", "b", "c"})
        hold(job);
    const Json running = ask({"--state", "running"})["jobs"];
    REQUIRE(running.size() == 3);
    const Json remote = running[0]["host"] == "h0" ? running[1] : running[0];
    CHECK(ask({"show", remote["id"]})["arguments"].is_string());
    CHECK(on(hosts[0], {"jobs", "cancel", remote["id"]}).status == 0);
    CHECK(failed_jobs().size() == 1);
    for (const char* job : {"a", "b", "c"})
        open(job);
    AWAIT(ask({"count", "--state", "ended"})["total"] == 3);

    std::set<std::string> names;
    Words page{"--state", "ended", "-n", "2"};
    for (const std::size_t rows : {2U, 1U}) {
        const Json answer = ask(page);
        CHECK(answer["jobs"].size() == rows);
        for (const Json& attempt : answer["jobs"])
            names.insert(attempt["host"].get<std::string>());
        page.insert(page.end(), {"--before", answer["next"].is_null() ? "" : answer["next"]});
    }
    CHECK(names == std::set<std::string>{"h0", "h1", "h2"});

    hosts[2].master->signal(SIGSTOP);
    const auto partial = on(hosts[0], {"jobs", "--state", "ended"});
    hosts[2].master->signal(SIGCONT);
    CHECK_HAS(partial.text, "h2 did not answer");
    CHECK(count_in(partial.text, "App\\Jobs\\Task") == 2);
}

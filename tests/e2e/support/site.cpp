#include "support/site.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "control/client.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/processes/process.hpp"

namespace e2e {
namespace {

namespace fs = std::filesystem;

/// Counts failures, so that a failed test can show the master's log.
struct FailureCounter : doctest::IReporter {
    static inline int failures = 0;
    explicit FailureCounter(const doctest::ContextOptions&) {}
    void log_assert(const doctest::AssertData& data) override { failures += data.m_failed ? 1 : 0; }
    void test_case_start(const doctest::TestCaseData&) override { failures = 0; }
    void report_query(const doctest::QueryData&) override {}
    void test_run_start() override {}
    void test_run_end(const doctest::TestRunStats&) override {}
    void test_case_reenter(const doctest::TestCaseData&) override {}
    void test_case_end(const doctest::CurrentTestCaseStats&) override {}
    void test_case_exception(const doctest::TestCaseException&) override {}
    void subcase_start(const doctest::SubcaseSignature&) override {}
    void subcase_end() override {}
    void log_message(const doctest::MessageData&) override {}
    void test_case_skipped(const doctest::TestCaseData&) override {}
};
REGISTER_LISTENER("failures", 1, FailureCounter);

void make_open_directory(const std::string& path) {
    fs::create_directories(path);
    fs::permissions(path, fs::perms::all);
}

std::string make_root() {
    // Orphans then pass to the test, which can see them and clean up.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    umask(022);
    std::string root = "/tmp/drover-test-XXXXXX";
    os::check(mkdtemp(root.data()) ? 0 : -1, "create a directory");
    chmod(root.c_str(), 0755);
    make_open_directory(root + "/shared");
    fs::create_directory(root + "/run");
    os::write_file(root + "/shared/journal", "", 0666);
    return root;
}

void write_release(const std::string& directory, const std::string& name, const std::string& code) {
    // The timestamp is kept, as rsync and Docker layers keep it, so that an opcache cannot tell by that.
    const auto file = directory + "/app/release.php";
    const auto written = fs::last_write_time(file);
    put(file, fmt::format("<?php\n{}\nreturn '{}';\n", code, name));
    fs::last_write_time(file, written);
}

} // namespace

bool forks() {
    return variable("DROVER_TEST_START") != "plain";
}

bool is_sanitized() {
    return variable("DROVER_TEST_BUILD") == "sanitize";
}

std::string current_binary() {
    return variable("DROVER_TEST_BINARY", DROVER_BINARY);
}

std::string released_binary() {
    return variable("DROVER_TEST_RELEASED");
}

std::string vendor() {
    return variable("DROVER_TEST_VENDOR", SOURCE_ROOT "/build/laravel/vendor");
}

bool php_has(const std::string& extension) {
    return run({"php", "--ri", extension}).status == 0;
}

bool laravel_has(const std::string& file) {
    return fs::exists(vendor() + "/laravel/framework/src/Illuminate/" + file + ".php");
}

Words redis_clients() {
    Words clients;
    if (php_has("redis"))
        clients.emplace_back("phpredis");
    if (fs::exists(vendor() + "/predis"))
        clients.emplace_back("predis");
    return clients;
}

Site::Site(const Words& redis_options, const std::string& password)
    : root(make_root()), redis(root, redis_options, password) {
    dotenv = {{"SHARED", root + "/shared"},
              {"REDIS_PORT", std::to_string(redis.port())},
              {"REDIS_CLIENT", variable("DROVER_TEST_CLIENT", redis_clients().at(0))}};
    if (!password.empty())
        dotenv["REDIS_PASSWORD"] = password;
}

Site::~Site() {
    streams_.clear();
    if (master && !master->has_exited()) {
        drover({"stop", "--now", "--socket", "run/drover.sock"});
        CHECK(master->wait(20) == 0);
    }
    const auto text = log();
    CHECK_FALSE(contains(text, "Sanitizer"));
    CHECK_FALSE(contains(text, "runtime error"));
    if (FailureCounter::failures > 0 || std::uncaught_exceptions() > 0)
        fmt::print("The master's log ends:\n{}\n",
                   text.substr(text.size() - std::min<std::size_t>(text.size(), 6000)));
    master.reset();
    remote_.reset();
    redis.kill();
    eventually([] {
        const auto left = os::descendants_of(getpid());
        for (const auto& process : left) {
            os::send_signal(process, SIGKILL);
            waitpid(process.pid, nullptr, WNOHANG);
        }
        return left.empty();
    });
    std::error_code ignored;
    fs::remove_all(root, ignored);
}

std::string Site::release(const std::string& name, const std::string& code) {
    auto directory = root + "/releases/" + name;
    fs::create_directories(directory);
    fs::copy(SOURCE_ROOT "/tests/app", directory, fs::copy_options::recursive);
    fs::create_directory_symlink(vendor(), directory + "/vendor");
    make_open_directory(directory + "/bootstrap/cache");
    make_open_directory(directory + "/storage/framework");
    write_release(directory, name, code);
    write_dotenv(directory);
    return directory;
}

void Site::write_dotenv(const std::string& directory) {
    std::string lines = "CONFIG='" + settings.dump() + "'\n";
    for (const auto& [name, value] : dotenv)
        lines += fmt::format("{}='{}'\n", name, value);
    put(directory + "/.env", lines);
}

std::string Site::switch_to(const std::string& name, const std::string& code) {
    auto directory = release(name, code);
    fs::create_directory_symlink(directory, root + "/next");
    fs::rename(root + "/next", root + "/current");
    return directory;
}

void Site::edit_in_place(const std::string& name, const std::string& code) {
    write_release(root + "/current", name, code);
}

void Site::configure(const std::string& pools) {
    if (!fs::exists(root + "/current"))
        switch_to("one");
    std::string keys;
    for (const auto& line : split(app_keys, '\n'))
        keys += "    " + line + "\n";
    put(root + "/drover.yaml", fmt::format("socket: run/drover.sock\nstate_directory: run/state\n{}\napps:\n "
                                           " shop:\n    directory: current\n"
                                           "    share_opcache: {}\n    pools: {{{}}}\n{}",
                                           top_keys, forks(), pools, keys));
}

void Site::start(const std::string& pools) {
    configure(pools);
    start_remote();
    start_master();
    AWAIT(std::ranges::all_of(app()["pools"], [&](const Json& each) {
        return (each["depth"] != "pending" || each["max_workers"] == 0) &&
               pids("idle", each["name"]).size() + pids("busy", each["name"]).size() >= each["min_workers"];
    }));
}

void Site::start_master() {
    if (master)
        earlier_logs_ += master->text();
    auto command = launch;
    command.argv.insert(command.argv.end(), {binary, "run"});
    command.directory = root;
    master = std::make_unique<Child>(command);
    AWAIT(master->has_exited() || control::ask({root + "/run/drover.sock"}, {"status"}).status == 0);
    REQUIRE_FALSE(master->has_exited());
}

std::unique_ptr<Child> Site::begin(const Words& words, const Account* user) const {
    // Under ASan a start takes twenty times as long, so a command that is repeated comes from the plain
    // build.
    const auto kind = join({words.begin(), words.begin() + std::min<long>(2, std::ssize(words))}, " ");
    const bool is_repeat = binary == current_binary() && !commands_used_.insert(kind).second;
    const auto program = is_repeat ? variable("DROVER_TEST_PLAIN_BINARY", binary) : binary;
    os::Command command{.argv = {program}, .directory = root, .user = user};
    command.argv.insert(command.argv.end(), words.begin(), words.end());
    return std::make_unique<Child>(command);
}

Result Site::drover(const Words& words, const Account* user) const {
    const auto child = begin(words, user);
    return {child->wait(), child->text()};
}

std::string Site::must(const Words& words) const {
    auto result = drover(words);
    REQUIRE_MESSAGE(result.status == 0, "drover ", join(words, " "), ": ", result.text);
    return std::move(result.text);
}

std::string Site::tmux(Words words) const {
    words.insert(words.begin(), {"tmux", "-u", "-f", "/dev/null", "-S", root + "/tmux"});
    return run(words, root).text;
}

void Site::artisan(const Words& words) const {
    Words command{"php", "artisan"};
    command.insert(command.end(), words.begin(), words.end());
    const auto result = run(command, root + "/releases/one");
    REQUIRE_MESSAGE(result.status == 0, result.text);
}

Json Site::status() const {
    const auto reply = control::ask({root + "/run/drover.sock"}, {"status"});
    REQUIRE_MESSAGE(reply.status == 0, reply.text);
    return Json::parse(reply.text);
}

Json Site::pool(const std::string& name) const {
    const Json pools = app().at("pools");
    const auto found = std::ranges::find(pools, Json(name), [](const Json& each) { return each["name"]; });
    return found == pools.end() ? Json() : *found;
}

Json Site::queue(const std::string& name) const {
    const Json queues = pool().at("queues");
    const auto found = std::ranges::find(queues, Json(name), [](const Json& each) { return each["name"]; });
    return found == queues.end() ? Json() : *found;
}

std::set<int> Site::pids(const std::string& state, const std::string& pool_name) const {
    std::set<int> found;
    Json all = pool(pool_name);
    for (const Json& worker : all["workers"]) {
        const bool serves = worker["state"] != "booting" && worker["leaving"].is_null();
        if (!worker["pid"].is_null() && (state.empty() ? serves : worker["state"] == state))
            found.insert(worker["pid"].get<int>());
    }
    return found;
}

std::string Site::log() const {
    return earlier_logs_ + (master ? master->text() : "");
}

void Site::start_remote() {
    if (remote_)
        return;
    std::array<int, 2> ends{};
    os::check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "create a socket");
    to_remote_ = os::Fd(ends[0]);
    const os::Fd theirs(ends[1]);
    // It has a release of its own, which no test breaks.
    remote_ = std::make_unique<Child>(os::Command{.argv = {"php", "artisan", "remote"},
                                                  .directory = release("web"),
                                                  .input = theirs.get(),
                                                  .output = theirs.get()});
    REQUIRE(failed_jobs().empty());
}

Json Site::ask_app(const Json& request) {
    start_remote();
    os::write_all(to_remote_.get(), to_line(request), "ask the app");
    std::string answer;
    for (char c = 0; c != '\n' && read(to_remote_.get(), &c, 1) == 1;)
        answer += c;
    REQUIRE_MESSAGE(Json::accept(answer), answer, os::read_if_there(shared("laravel.log"), 1000));
    return Json::parse(answer);
}

double Site::dispatch(const Json& request) {
    const Json answer = ask_app(request);
    REQUIRE_MESSAGE(answer.contains("result"), answer.dump());
    return answer["result"];
}

Json Site::php(const std::string& code) {
    const Json answer = ask_app({{"php", code}});
    REQUIRE_MESSAGE(answer.contains("result"), answer.dump());
    return answer["result"];
}

void Site::stream(const Json& request) {
    start_remote();
    const os::Fd input(memfd_create("request", MFD_CLOEXEC));
    os::write_all(input.get(), to_line(request), "write a request");
    lseek(input.get(), 0, SEEK_SET);
    streams_.push_back(std::make_unique<Child>(os::Command{
        .argv = {"php", "artisan", "remote"}, .directory = root + "/releases/web", .input = input.get()}));
}

int Site::hold(const std::string& id, Json request) {
    request["id"] = id;
    request.emplace("do", "hold");
    request.emplace("with", id);
    dispatch(request);
    AWAIT(started(id) > 0);
    return starts(id)[0]["pid"];
}

void Site::read_journal() {
    std::ifstream file(shared("journal"));
    file.seekg(journal_read_);
    for (std::string line; std::getline(file, line) && !file.eof(); journal_read_ += std::ssize(line) + 1)
        journal_.push_back(Json::parse(line));
}

Jobs Site::entries(const std::string& event, const std::string& id) {
    read_journal();
    Jobs found;
    std::ranges::copy_if(journal_, std::back_inserter(found), [&](const Json& entry) {
        const auto& its_id = entry["id"].get_ref<const std::string&>();
        return (id.empty() || its_id == id || its_id.starts_with(id + "-")) &&
               (event.empty() || entry["event"].get_ref<const std::string&>() == event);
    });
    return found;
}

Json Site::finished(const std::string& id) {
    INFO("the job ", id);
    AWAIT(ended(id) > 0);
    CHECK(started(id) == 1);
    return entries("end", id)[0]["result"];
}

Json Site::run_job(Json request) {
    const auto id = fmt::format("job{}", ++last_job_);
    request["id"] = id;
    dispatch(request);
    const Json result = finished(id);
    Json start = starts(id)[0];
    start["result"] = result;
    return start;
}

void Site::await_age(const std::string& id, double seconds) {
    const double until = starts(id).at(0)["at"].get<double>() + seconds;
    AWAIT(os::now() > until);
}

int Site::most_at_once(const std::string& id) {
    int running = 0;
    int most = 0;
    for (const Json& entry : entries("", id)) {
        running += entry["event"] == "start" ? 1 : entry["event"] == "end" ? -1 : 0;
        most = std::max(most, running);
    }
    return most;
}

std::set<int> Site::processes(const std::string& part) {
    std::set<int> found;
    for (const auto& process : os::descendants_of(getpid())) {
        auto command = os::read_if_there(fmt::format("/proc/{}/cmdline", process.pid));
        std::ranges::replace(command, '\0', ' ');
        if (!process.zombie && contains(command, part))
            found.insert(process.pid);
    }
    return found;
}

long figure_of(int pid, const std::string& label) {
    return os::number_after(os::read_if_there(fmt::format("/proc/{}/status", pid)), label).value();
}

bool awaits_answer(int pid) {
    const auto proc = fmt::format("/proc/{}", pid);
    std::error_code gone;
    const bool has_socket =
        std::ranges::any_of(fs::directory_iterator(proc + "/fd", gone), [&](const auto& fd) {
            return fs::read_symlink(fd, gone).string().starts_with("socket:");
        });
    return has_socket && contains(os::read_if_there(proc + "/stat"), ") S ");
}

long descriptors_of(int pid) {
    return std::distance(fs::directory_iterator(fmt::format("/proc/{}/fd", pid)), {});
}

double cpu_seconds_of(int pid) {
    clockid_t clock = 0;
    timespec used{};
    REQUIRE(clock_getcpuclockid(pid, &clock) == 0);
    clock_gettime(clock, &used);
    return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

} // namespace e2e

#include <csignal>
#include <filesystem>
#include <mutex>

#include <sys/socket.h>
#include <sys/un.h>

#include "os/files.hpp"
#include "support/site.hpp"

using namespace e2e;

TEST_CASE_FIXTURE(Site, "the master speaks systemd's notify protocol") {
    const os::Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    sockaddr_un address{AF_UNIX, {}};
    shared("notify").copy(address.sun_path, sizeof address.sun_path - 1);
    REQUIRE(bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    std::mutex mutex;
    std::string all;
    const std::jthread listener([&](const std::stop_token& stop) {
        for (std::array<char, 1024> message{}; !stop.stop_requested(); usleep(1000)) {
            const auto got = recv(socket.get(), message.data(), message.size(), 0);
            const std::lock_guard lock(mutex);
            if (got > 0)
                all.append(message.data(), static_cast<std::size_t>(got)).append("\n");
        }
    });
    const auto heard = [&](const std::string& part) {
        const std::lock_guard lock(mutex);
        return count_in(all, part);
    };
    launch.env = {{"NOTIFY_SOCKET", shared("notify")}, {"WATCHDOG_USEC", "400000"}};

    configure("main: {workers: 2}");
    redis.kill();
    start_master();
    AWAIT(heard("READY=1") == 1 && heard("cannot boot") > 0 && heard("WATCHDOG=1") > 5);
    redis.start();
    AWAIT(heard("STATUS=2 workers, 0 busy\n") > 0);
    CHECK_FALSE(run_job({{"do", "inspect"}})["result"]["env"].contains("NOTIFY_SOCKET"));

    configure("main: {wrokers: 2}");
    CHECK(drover({"reload"}).status == 2);
    AWAIT(heard("RELOADING=1\nMONOTONIC_USEC=") == 1 && heard("READY=1") == 2);

    hold("last");
    master->signal(SIGTERM);
    AWAIT(heard("STOPPING=1") == 1 && heard("EXTEND_TIMEOUT_USEC=") > 3 &&
          heard("STATUS=stopping: waiting for 1 job\n") == 1);
    open("last");
    CHECK(master->wait() == 0);
}

TEST_CASE_FIXTURE(Site, "meson installs binary, example and units, which systemd-analyze accepts") {
    SKIP_UNLESS(os::find_program("systemd-analyze", {}, "/").has_value(), "systemd is not installed");
    const auto stage = root + "/stage";
    const auto installed = run({"meson", "install", "--no-rebuild", "-C", BUILD_ROOT, "--destdir", stage});
    REQUIRE_MESSAGE(installed.status == 0, installed.text);
    for (const char* name : {"drover.service", "drover@.service"}) {
        auto unit = os::read_file(stage + "/usr/local/lib/systemd/system/" + name, 1 << 16);
        for (auto at = unit.find("=/usr/local/bin"); at != std::string::npos;
             at = unit.find("=/usr/local/bin"))
            unit.insert(at + 1, stage);
        put(root + "/" + name, unit);
        std::filesystem::permissions(root + "/" + name, std::filesystem::perms(0644));
    }
    for (const char* name : {"./drover.service", "./drover@www-data.service"}) {
        const auto verified = run({"systemd-analyze", "verify", "--man=no", name}, root);
        CHECK(verified.status == 0);
        CHECK_MESSAGE(!contains(verified.text, "drover"), verified.text);
    }
    auto example = os::read_file(stage + "/etc/drover/drover.example.yaml", 1 << 16);
    example.replace(example.find("/var/www/shop/current"), 21, release("one"));
    put(root + "/drover.yaml", example);
    CHECK_HAS(must({"check"}), "is valid");
}

TEST_CASE_FIXTURE(Site, "the binary prints units for itself, which systemd-analyze accepts") {
    SKIP_UNLESS(os::find_program("systemd-analyze", {}, "/").has_value(), "systemd is not installed");
    std::filesystem::create_directory(root + "/my tools");
    std::filesystem::copy_file(DROVER_BINARY, root + "/my tools/drover");
    const auto print = [&](const std::string& words) {
        return run({"sh", "-c", "umask 022; './my tools/../my tools/drover' systemd-unit " + words}, root);
    };
    CHECK(print("-c shop.yaml >drover.service").status == 0);
    CHECK_HAS(os::read_if_there(root + "/drover.service"),
              "ExecStart=\"" + root + "/my tools/drover\" run --config " + root + "/shop.yaml\n");
    CHECK(print("--per-user >drover@.service").status == 0);
    for (const char* name : {"./drover.service", "./drover@www-data.service"}) {
        const auto verified = run({"systemd-analyze", "verify", name}, root);
        CHECK(verified.status == 0);
        CHECK_MESSAGE(!contains(verified.text, "drover"), verified.text);
    }
    CHECK(print("--per-user -c shop.yaml").status == 2);
    std::filesystem::permissions(root + "/my tools", std::filesystem::perms::all);
    CHECK_HAS(print(">/dev/null").text, "could replace the binary");
}

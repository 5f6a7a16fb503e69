#include <filesystem>

#include <doctest/doctest.h>
#include <unistd.h>

#include "os/files.hpp"
#include "os/machine.hpp"

namespace {

struct FakeRoot {
    std::string root =
        std::filesystem::temp_directory_path() / ("drover-machine-" + std::to_string(getpid()));

    FakeRoot() { write("/proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable: 1048576 kB\n"); }
    ~FakeRoot() { std::filesystem::remove_all(root); }

    void write(const std::string& file, const std::string& content) const {
        std::filesystem::create_directories(std::filesystem::path(root + file).parent_path());
        drover::os::write_file(root + file, content, 0644);
    }
    [[nodiscard]] long free_megabytes() const {
        return drover::os::Machine(root).free_memory() / drover::megabyte;
    }
};

} // namespace

TEST_CASE_FIXTURE(FakeRoot, "machine: the tightest enclosing cgroup bounds free memory and cores") {
    write("/proc/self/cgroup", "0::/slice/unit\n");
    write("/sys/fs/cgroup/slice/unit/memory.max", "max\n");
    CHECK(free_megabytes() == 1024);
    write("/sys/fs/cgroup/slice/memory.max", std::to_string(500 << 20));
    write("/sys/fs/cgroup/slice/memory.current", std::to_string(450 << 20));
    write("/sys/fs/cgroup/slice/memory.stat", "anon 1\ninactive_file " + std::to_string(100 << 20));
    CHECK(free_megabytes() == 150);
    write("/sys/fs/cgroup/slice/memory.stat",
          "anon 1\ninactive_file 0\nactive_file " + std::to_string(400 << 20));
    CHECK(free_megabytes() == 450);
    write("/sys/fs/cgroup/slice/cpu.max", "50000 100000\n");
    CHECK(drover::os::Machine(root).cores() == 1);
}

TEST_CASE_FIXTURE(FakeRoot, "machine: a version 1 memory cgroup counts too") {
    write("/proc/self/cgroup", "4:memory:/box\n");
    write("/sys/fs/cgroup/memory/box/memory.limit_in_bytes", std::to_string(256 << 20));
    write("/sys/fs/cgroup/memory/box/memory.usage_in_bytes", std::to_string(200 << 20));
    CHECK(free_megabytes() == 56);
}

#pragma once

// Processes and waiting, for the end-to-end tests.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/fd.hpp"
#include "os/processes/spawn.hpp"

namespace e2e {

using namespace drover;
using Words = std::vector<std::string>;

/// True as soon as the condition holds. The limit is only there to end a test that has failed.
bool eventually(const std::function<bool()>& condition, double limit = 60);

bool contains(const std::string& text, const std::string& part);
long count_in(const std::string& text, const std::string& part);
std::string variable(const char* name, const std::string& otherwise = "");
void put(const std::string& path, const std::string& content);
bool is_alive(int pid);

/// Killed, if it still runs, when it goes out of scope.
class Child {
public:
    /// Without an output of its own, the command's is kept for text().
    explicit Child(os::Command command);
    ~Child();
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;

    [[nodiscard]] int pid() const { return pid_; }
    void signal(int number);
    bool has_exited();
    /// Its exit status, or 128 and the signal's number; -1 if it does not end.
    int wait(double limit = 90);
    [[nodiscard]] std::string text() const;

private:
    os::Fd output_;
    int pid_ = 0;
    std::optional<int> status_;
};

struct Result {
    int status = 0;
    std::string text;
};

Result run(const Words& words, const std::string& directory = "/");

} // namespace e2e

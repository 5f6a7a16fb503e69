#pragma once

#include <string>
#include <vector>

#include "base/account.hpp"
#include "os/fd.hpp"

namespace drover::master {

/// What the next master needs to know of a worker that outlives this one.
struct Roster {
    std::string token;
    std::string app;
    std::string pool;
    std::string release;
    uid_t uid = 0;
    gid_t gid = 0;
    pid_t pid = 0;
    long long started = 0;
    std::string cgroup;
};

/// The directory beside the socket. It holds the bridge's files and three for each worker, and its lock is
/// what makes a master the only one.
class RuntimeDirectory {
public:
    enum class Kind { worker, program };

    /// Takes the lock, unless an upgrade has `inherited` it. Throws std::runtime_error.
    RuntimeDirectory(std::string socket, os::Fd inherited);

    [[nodiscard]] std::string bridge_script() const { return path_ + "/bridge/main.php"; }
    [[nodiscard]] int lock() const { return lock_.get(); }

    /// These two create the file for `user` if it is missing, and throw std::system_error.
    [[nodiscard]] os::Fd open_output(const std::string& token, const Account& user) const;
    [[nodiscard]] os::Fd open_record(const std::string& token, const Account& user) const;
    /// The end of the output that a worker writes to.
    [[nodiscard]] os::Fd open_output_for_worker(const std::string& token) const;

    void enrol(const Roster& roster, Kind kind) const;
    void remove_worker(const std::string& token) const;
    /// The processes of earlier masters since the last boot, alive or not. The files of all others are
    /// removed.
    [[nodiscard]] std::vector<Roster> survivors(Kind kind) const;

    /// Removes the socket and the directory, so that a new master can start before this one has exited.
    void release();

private:
    /// Through the descriptor, so that whoever can rename the directory cannot lead us to another.
    [[nodiscard]] std::string inside(const std::string& name) const;
    void require_safe_directory() const;
    void take_lock();
    [[nodiscard]] os::Fd open_for(const Account& user, const std::string& name, int flags) const;

    std::string socket_;
    std::string path_;
    std::string epoch_;
    os::Fd lock_;
};

/// Names a worker's files, and cannot be guessed.
std::string make_token();

} // namespace drover::master

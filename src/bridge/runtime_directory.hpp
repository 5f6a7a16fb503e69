#pragma once

#include <string>
#include <vector>

#include "base/account.hpp"
#include "base/json.hpp"
#include "os/fd.hpp"

namespace drover::bridge {

/// What the next master needs to know of a worker, a program or a run of the scheduler that outlives this
/// one.
struct ProcessFile {
    enum class Kind { worker, program, run };

    Kind kind = Kind::worker;
    std::string token;
    std::string app;
    std::string pool; ///< Or the program.
    std::string release;
    uid_t uid = 0;
    gid_t gid = 0;
    pid_t pid = 0;
    long long started = 0;
    std::string cgroup;
    Json run; ///< For that kind: how far it has come.
};

/// The directory beside the socket. It holds the bridge's files and four for each worker, and its lock is
/// what makes a master the only one.
class RuntimeDirectory {
public:
    /// Takes the lock, unless an upgrade has `inherited` it. A default socket has a path that others can
    /// guess, and is checked more strictly. Throws std::runtime_error.
    RuntimeDirectory(std::string socket, bool is_default_socket, os::Fd inherited);

    [[nodiscard]] std::string bridge_script() const { return path_ + "/bridge/main.php"; }
    [[nodiscard]] const std::string& socket() const { return socket_; }
    [[nodiscard]] int lock() const { return lock_.get(); }

    /// These three create the file for `user` if it is missing, and throw std::system_error.
    [[nodiscard]] os::Fd open_output(const std::string& token, const Account& user) const;
    [[nodiscard]] os::Fd open_record(const std::string& token, const Account& user) const;
    void create_details(const std::string& token, const Account& user) const;
    /// Empty if there is none, as for a worker of an earlier version.
    [[nodiscard]] os::Fd read_details(const std::string& token) const;
    /// What a run of the scheduler appends to. It is created for `user`, like the three above.
    [[nodiscard]] os::Fd open_report(const std::string& token, const Account& user) const;
    /// Tells a run of the scheduler to end its sub-minute tasks. Throws std::system_error.
    void create_interrupt(const std::string& token) const;
    /// The end of the output that a worker writes to.
    [[nodiscard]] os::Fd open_output_for_worker(const std::string& token) const;

    /// Throws std::system_error.
    void write_process_file(const ProcessFile& file) const;
    void remove_files(const std::string& token) const;
    /// The processes of earlier masters since the last boot, alive or not. The files of all others are
    /// removed.
    [[nodiscard]] std::vector<ProcessFile> survivors(ProcessFile::Kind kind) const;

    /// Removes the socket and the directory, so that a new master can start before this one has exited.
    void release();

private:
    /// Through the descriptor, so that whoever can rename the directory cannot lead us to another.
    [[nodiscard]] std::string path_of(const std::string& name) const;
    void require_safe_directory() const;
    void take_lock();
    [[nodiscard]] os::Fd open_for(const Account& user, const std::string& name, int flags) const;

    std::string socket_;
    bool is_default_socket_;
    std::string path_;
    std::string epoch_;
    os::Fd lock_;
};

} // namespace drover::bridge

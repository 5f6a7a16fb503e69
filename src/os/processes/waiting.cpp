#include "os/processes/waiting.hpp"

#include <array>
#include <filesystem>
#include <set>
#include <sstream>

#include <arpa/inet.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>

#include "base/text.hpp"
#include "os/files.hpp"

namespace drover::os {
namespace {

constexpr std::size_t polled_limit = 64;
/// Of a table of sockets. A host may have so many that to read them all would take too long.
constexpr std::size_t socket_table_limit = 2 << 20;

struct SystemCall {
    long number = -1;
    std::array<std::uint64_t, 3> arguments{};
};

std::string proc_path(pid_t pid, std::string_view file) {
    return fmt::format("/proc/{}/{}", pid, file);
}

/// Values from the process's memory. Fewer, or none, if they cannot be read.
template <class Value>
std::vector<Value> values_at(pid_t pid, std::uint64_t address, std::size_t count) {
    const Fd memory(open(proc_path(pid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
    std::vector<Value> values(count);
    const auto got = pread(memory.get(), values.data(), count * sizeof(Value), static_cast<off_t>(address));
    values.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)) / sizeof(Value));
    return values;
}

bool is_poll(long number) {
#ifdef SYS_poll
    if (number == SYS_poll)
        return true;
#endif
    return number == SYS_ppoll;
}

std::vector<int> descriptors_of(pid_t pid, const SystemCall& call) {
    static const std::set<long> with_descriptor{SYS_read,  SYS_recvfrom, SYS_recvmsg,
                                                SYS_write, SYS_sendto,   SYS_connect};
    std::vector<int> descriptors;
    if (with_descriptor.contains(call.number))
        descriptors.push_back(static_cast<int>(call.arguments[0]));
    if (is_poll(call.number)) {
        const auto count = std::min<std::size_t>(call.arguments[1], polled_limit);
        for (const pollfd& entry : values_at<pollfd>(pid, call.arguments[0], count))
            descriptors.push_back(entry.fd);
    }
    return descriptors;
}

/// The kernel writes an address as words of 32 bits in hexadecimal, each in the host's byte order.
std::string peer_in(const std::string& field) {
    constexpr std::size_t digits_in_word = 8;
    const auto colon = field.find(':');
    std::array<std::uint32_t, 4> words{};
    for (std::size_t i = 0; i < words.size() && i * digits_in_word < colon; ++i)
        words.at(i) = static_cast<std::uint32_t>(
            std::stoul(field.substr(i * digits_in_word, digits_in_word), nullptr, 16));
    const bool is_ipv4 = colon == digits_in_word;
    std::array<char, INET6_ADDRSTRLEN> address{};
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, words.data(), address.data(), address.size());
    const auto port = std::stoul(field.substr(colon + 1), nullptr, 16);
    return is_ipv4 ? fmt::format("{}:{}", address.data(), port)
                   : fmt::format("[{}]:{}", address.data(), port);
}

std::vector<std::string> peers_of(pid_t pid, const std::vector<int>& descriptors) {
    constexpr std::size_t peer_field = 2;
    constexpr std::size_t inode_field = 9;
    std::set<std::string> links;
    for (const int descriptor : descriptors) {
        std::error_code closed;
        links.insert(std::filesystem::read_symlink(proc_path(pid, fmt::format("fd/{}", descriptor)), closed));
    }
    std::erase_if(links, [](const std::string& link) { return !link.starts_with("socket:"); });
    std::vector<std::string> peers;
    for (const char* table : {"net/tcp", "net/tcp6"}) {
        std::istringstream lines(links.empty() ? ""
                                               : read_if_there(proc_path(pid, table), socket_table_limit));
        for (std::string line; std::getline(lines, line);) {
            auto fields = split(line, ' ');
            std::erase(fields, "");
            if (fields.size() > inode_field && links.erase("socket:[" + fields[inode_field] + "]") > 0)
                peers.push_back(peer_in(fields[peer_field]));
        }
    }
    return peers;
}

} // namespace

Waiting waiting_of(pid_t pid) {
    const auto stat = read_if_there(proc_path(pid, "stat"));
    if (const auto name_end = stat.rfind(") "); name_end != std::string::npos && stat[name_end + 2] == 'R')
        return {Waiting::State::computes};
    SystemCall call;
    std::istringstream words(read_if_there(proc_path(pid, "syscall")));
    words >> call.number >> std::hex >> call.arguments[0] >> call.arguments[1] >> call.arguments[2];
    if (!words)
        return {};
    if (call.number != SYS_nanosleep && call.number != SYS_clock_nanosleep)
        return {.state = Waiting::State::waits, .peers = peers_of(pid, descriptors_of(pid, call))};
    Waiting waiting{Waiting::State::sleeps};
    for (const timespec& span :
         values_at<timespec>(pid, call.arguments.at(call.number == SYS_nanosleep ? 0 : 2), 1))
        waiting.sleep_length = static_cast<Seconds>(span.tv_sec) + static_cast<Seconds>(span.tv_nsec) / 1e9;
    return waiting;
}

std::string program_name_of(pid_t pid) {
    return std::string(trim(read_if_there(proc_path(pid, "comm"))));
}

std::optional<uid_t> login_user_of(pid_t pid) {
    std::istringstream text(read_if_there(proc_path(pid, "loginuid")));
    uid_t uid = 0;
    text >> uid;
    return text && uid != static_cast<uid_t>(-1) ? std::optional(uid) : std::nullopt;
}

} // namespace drover::os

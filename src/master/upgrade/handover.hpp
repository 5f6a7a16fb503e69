#pragma once

// What a master passes to the binary that it executes.

#include "master/parts.hpp"
#include "queues/brokers.hpp"
#include "workers/worker_process.hpp"

namespace drover::master {

/// Holds the number of the descriptor that the handover is read from.
constexpr const char* handover_variable = "DROVER_HANDOVER";
/// Set when a new binary has failed and passes the handover back: why it failed.
constexpr const char* failure_variable = "DROVER_HANDOVER_FAILED";
/// What `drover take-over` prints, so that no other program that exits 0 passes for Drover.
constexpr const char* fit_to_take_over = "this Drover can take over";

/// Every int here that is not a count is a descriptor, or -1.
struct Handover {
    struct Worker {
        std::string app;
        std::string pool;
        policy::WorkerId id = 0;
        WorkerFacts facts;
        int channel = -1;
        std::string unread;
        std::string unfinished_line;
        int output = -1;
    };

    struct ProgramProcess {
        ProgramFacts facts;
        int output = -1;
        std::string unfinished_line;
    };

    Settings settings;
    policy::Host host;
    std::vector<Worker> workers;
    std::map<PoolName, Brokers::Known> brokers;
    std::vector<std::pair<int, std::string>> shared_outputs;
    std::set<std::string> paused;
    std::string version;
    int lock = -1;
    int listener = -1;
    int caller = -1;
    int old_binary = -1;
    telemetry::Log::Settings log;
    policy::Programs programs;
    std::vector<ProgramProcess> program_processes;
    telemetry::Figures figures;
    config::Alerts alert_settings;
    policy::Alerts alerts;
    config::Http http;
    std::string http_token;
    int http_listener = -1;
    std::map<std::string, FleetFacts> fleets;
    std::uint64_t descriptor_limit = 0; ///< For children. 0: the one that the new binary starts with.
    std::optional<config::VariableUsers> secrets; ///< Nothing from a version that withheld none.

    [[nodiscard]] std::vector<int> descriptors() const;
};

/// A file in memory, because it holds passwords. Throws std::system_error.
os::Fd write_handover(const Handover& handover);
/// Throws std::exception.
Handover read_handover(int fd);

} // namespace drover::master

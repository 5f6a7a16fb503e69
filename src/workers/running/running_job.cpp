#include "workers/running/running_job.hpp"

#include "bridge/protocol/record.hpp"
#include "os/clock.hpp"
#include "os/users.hpp"
#include "workers/running/waiting_on.hpp"
#include "workers/subprocesses/process_table.hpp"

namespace drover::workers {
namespace {

constexpr std::size_t listed_subprocesses = 100;

/// Their arguments are left out, since they may hold passwords.
std::vector<Subprocess> describe_subprocesses(const WorkerProcess& worker) {
    std::vector<Subprocess> found;
    for (const os::Process& process : subprocesses_of_job(worker)) {
        if (found.size() < listed_subprocesses)
            found.push_back({process.pid, os::program_name_of(process.pid), os::age_of(process),
                             os::cpu_time_of(process.pid), os::anonymous_memory(process.pid)});
    }
    return found;
}

os::Waiting waiting_of_worker(const WorkerProcess& worker) {
    // In a container root lacks the right to trace, and may look only as the process's own user.
    const os::FileRightsOf rights(worker.user);
    return os::waiting_of(worker.process.pid);
}

} // namespace

Json usage_of_job(const WorkerProcess& worker, const bridge::RuntimeDirectory& runtime) {
    const pid_t pid = worker.process.pid;
    const os::Fd details = runtime.read_details(worker.token);
    const auto activity = details ? bridge::read_activity(details, worker.reservation.number) : std::nullopt;
    const auto subprocesses = describe_subprocesses(worker);
    Json listed = Json::array();
    for (const Subprocess& each : subprocesses)
        listed.push_back({{"pid", each.pid},
                          {"program", each.program},
                          {"run_seconds", each.age},
                          {"cpu_seconds", each.cpu_time},
                          {"memory_bytes", each.memory}});
    return {{"memory_bytes", os::anonymous_memory(pid)},
            {"cpu_seconds", std::max(0.0, os::cpu_time_of(pid) - worker.state().job.cpu_before)},
            {"subprocesses", listed},
            {"waiting_on", waiting_on(activity, waiting_of_worker(worker), subprocesses, os::now())}};
}

std::string ticket_of_job(const WorkerProcess& worker) {
    const auto record = bridge::read_record(worker.record, worker.reservation);
    return record ? record->reservation.ticket : worker.reservation.ticket;
}

std::string body_of_job(const WorkerProcess& worker, const bridge::RuntimeDirectory& runtime) {
    const os::Fd details = runtime.read_details(worker.token);
    if (auto body = details ? bridge::read_body(details, worker.reservation.number) : std::nullopt)
        return std::move(*body);
    return worker.connection.driver == "redis" ? ticket_of_job(worker) : "";
}

} // namespace drover::workers

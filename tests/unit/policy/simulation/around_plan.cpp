// What the modelled master does before and after each plan.

#include <algorithm>

#include "base/archive.hpp"
#include "policy/deploy/symlink.hpp"
#include "policy/handover.hpp"
#include "policy/simulation/world.hpp"

namespace drover::test {

using namespace policy;

Resolver World::resolver() const {
    return [this](const std::string& directory) { return link.empty() ? directory : link; };
}

void World::follow_link() {
    if (link.empty())
        return;
    const Disk disk{.resolve = resolver(),
                    .has_artisan = [this](const std::string& release) { return !deleted.contains(release); }};
    follow_symlink(host, app(), disk, now);
}

void World::renew_reservations() {
    for (const auto& [id, p] : processes_) {
        const Worker& worker = *p->ref.worker;
        if (!broker_up_ || worker.phase != Phase::busy)
            continue;
        if (is_renewal_due(p->renewals, worker.job.started, retry_after, broker_connections_, {}, now)) {
            p->renewals = {now, broker_connections_};
            p->reserved_until = now + retry_after;
        }
    }
}

void World::review_templates() {
    for (auto next = templates.begin(); next != templates.end();) {
        const auto entry = next++;
        if (review_template(host, entry->second, std::nullopt, now) != TemplateVerdict::keep)
            templates.erase(entry);
    }
}

void World::upgrade() {
    upgrade_.emplace(now);
    plan();
}

void World::advance_upgrade() {
    if (!upgrade_)
        return;
    const bool workers_boot_or_end = std::ranges::any_of(processes_, [](const auto& entry) {
        return entry.second->ref.worker->phase == Phase::booting ||
               entry.second->state == Process::State::ended;
    });
    const auto obstacle = upgrade_->obstacle(host, {.workers_boot_or_end = workers_boot_or_end}, now);
    if (host.stopping || upgrade_->is_overdue(now))
        upgrade_.reset();
    else if (obstacle.empty())
        hand_over();
}

void World::hand_over() {
    say("the state is handed over");
    std::map<WorkerId, PoolId> pools;
    for (const auto& [id, p] : processes_)
        pools[id] = p->ref.pool_ref().id();
    host = Archive::read<Host>(Archive::write(host));
    for (const auto& [id, p] : processes_)
        p->ref = get_worker(host, pools.at(id), id);
    templates.clear();
    upgrade_.reset();
    ++upgrades;
    read_depth();
}

} // namespace drover::test

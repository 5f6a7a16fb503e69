#include "policy/queue_totals.hpp"

namespace drover::policy {

void QueueTotals::add(const Pool& pool, const QueueState& queue) {
    if (pool.depth != Depth::known) {
        ++unknown_queues;
        delayed.reset();
        return;
    }
    ++known_queues;
    ready += queue.ready();
    is_capped = is_capped || (queue.capped && queue.ready() > 0);
    if (queue.delayed < 0)
        delayed.reset();
    else if (delayed)
        *delayed += queue.delayed;
}

const Pool& counting_pool(const App& app, const Pool& pool, const std::string& queue) {
    const Pool* first = nullptr;
    for (const auto& [name, other] : app.pools) {
        if (other.removed || other.queue_place() != pool.queue_place() || !other.queues.contains(queue))
            continue;
        if (other.depth == Depth::known)
            return other;
        if (!first)
            first = &other;
    }
    return first ? *first : app.pools.at(pool.config.name);
}

QueueTotals queue_totals(const App& app) {
    QueueTotals totals;
    for (const auto& [pool_name, pool] : app.pools) {
        for (const auto& [name, queue] : pool.queues) {
            if (!pool.removed && &counting_pool(app, pool, name) == &pool)
                totals.add(pool, queue);
        }
    }
    return totals;
}

} // namespace drover::policy

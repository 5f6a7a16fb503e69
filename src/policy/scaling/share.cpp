#include "policy/scaling/share.hpp"

#include <algorithm>
#include <queue>
#include <tuple>

namespace drover::policy {
namespace {

/// Gives slots one by one to whoever has the fewest for its weight, up to each claim's `ceiling`.
template <class Ceiling>
void fill(const std::vector<Claim>& claims, std::vector<int>& given, int& slots, Ceiling ceiling) {
    using Bid = std::tuple<double, Seconds, std::size_t>;
    std::priority_queue<Bid, std::vector<Bid>, std::greater<>> bids;
    const auto bid = [&](std::size_t i) {
        if (given[i] >= std::min(claims[i].max, ceiling(claims[i])))
            return;
        // Rank changes with time, so it may decide only who gets a first slot: the rest must not flap.
        if (given[i] == 0)
            bids.emplace(0, claims[i].rank, i);
        else
            bids.emplace((given[i] + 0.5) / claims[i].weight, 0, i);
    };
    for (std::size_t i = 0; i < claims.size(); ++i)
        bid(i);
    for (; slots > 0 && !bids.empty(); --slots) {
        const auto winner = std::get<2>(bids.top());
        bids.pop();
        ++given[winner];
        bid(winner);
    }
}

} // namespace

std::vector<int> share(const std::vector<Claim>& claims, int slots) {
    std::vector<int> given(claims.size());
    fill(claims, given, slots, [](const Claim& claim) { return std::min(claim.demand, 1); });
    fill(claims, given, slots, [](const Claim& claim) { return claim.min; });
    fill(claims, given, slots, [](const Claim& claim) { return claim.demand; });
    return given;
}

} // namespace drover::policy

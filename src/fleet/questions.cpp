#include "fleet/questions.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "fleet/reports.hpp"
#include "os/clock.hpp"
#include "os/random.hpp"

namespace drover::fleet {
namespace {

/// A few beats. A host of a version without questions never sees one.
constexpr Seconds time_to_see = 4;
/// A little more than a search may take.
constexpr Seconds time_to_answer = 70;
constexpr Seconds between_collections = 0.05;
/// A request that was under way when the connection dropped gets no answer.
constexpr Seconds collection_patience = 2;
constexpr Seconds question_memory = 60;
constexpr std::size_t pending_question_limit = 64;
constexpr std::size_t remembered_question_limit = 10'000;
constexpr std::size_t one_answer_limit = 3 << 20;
constexpr std::size_t all_answers_limit = 32 << 20;

} // namespace

void Questions::ask(const std::string& app, const Options& question, OnAnswers on_answers) {
    Member* member = fleets_.member_for(app);
    Store* store = member ? member->store() : nullptr;
    if (!store)
        return on_answers({}, fleets_.problem(app).empty() ? "this host has not joined its fleet yet"
                                                           : "this host cannot reach its fleet");
    if (pending_.size() >= pending_question_limit)
        return on_answers({}, "too many searches of the fleet are waiting");
    const auto pending =
        std::make_shared<Pending>(Pending{app, os::random_token(), std::move(on_answers), os::now()});
    pending_.push_back(pending);
    seen_[pending->id] = os::now();
    send(pending, question, *member, *store);
    ticker_.tick_now();
}

void Questions::send(const SharedQuestion& pending, const Options& question, const Member& member,
                     Store& store) {
    const auto refused = [pending, &store] { pending->problem = "Redis refuses: " + store.error(); };
    store.peers([=, this, &store, own_id = member.id()](const std::optional<std::vector<Peer>>& peers) {
        ticker_.tick_now();
        if (!peers)
            return refused();
        auto& hosts = pending->hosts.emplace();
        for (const FleetHost& host : fleet_hosts(*peers)) {
            if (host.id != own_id)
                hosts[host.id] = {host.name, host.is_silent ? long_ago : os::now() + time_to_see};
        }
        if (!is_over(*pending, os::now()))
            store.ask({pending->id, to_ascii(question)}, refused);
    });
}

void Questions::review(Seconds now) {
    std::erase_if(seen_, [&](const auto& entry) { return now - entry.second > question_memory; });
    for (const auto& [app, question] : fleets_.take_questions()) {
        if (seen_.size() < remembered_question_limit && !seen_.contains(question.id)) {
            seen_[question.id] = now;
            respond(app, question);
        }
    }
    for (auto next = pending_.begin(); next != pending_.end();) {
        const auto entry = next++;
        // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the entry is erased below
        const SharedQuestion pending = *entry;
        if (is_over(*pending, now)) {
            pending_.erase(entry);
            finish(*pending);
        } else {
            collect_answers(pending, now);
        }
    }
    if (!pending_.empty())
        ticker_.tick_within(between_collections);
}

bool Questions::is_over(const Pending& pending, Seconds now) {
    if (!pending.problem.empty())
        return true;
    if (!pending.hosts)
        return now - pending.asked_at > time_to_see;
    return std::ranges::all_of(
        *pending.hosts, [&](const auto& entry) { return entry.second.reply || now > entry.second.deadline; });
}

void Questions::collect_answers(const SharedQuestion& pending, Seconds now) {
    Member* member = fleets_.member_for(pending->app);
    Store* store = member ? member->store() : nullptr;
    if (!store || !pending->hosts || now < pending->next_look)
        return;
    pending->next_look = now + collection_patience;
    store->take_answers(pending->id, [this, pending](const std::vector<std::string>& answers) {
        pending->next_look = answers.empty() ? os::now() + between_collections : long_ago;
        for (const auto& text : answers)
            take_answer(*pending, text);
        if (!answers.empty())
            ticker_.tick_now();
    });
}

/// An answer is the member's id on a line, and then its reply. The id alone says that it has seen the
/// question.
void Questions::take_answer(Pending& pending, const std::string& text) {
    const auto line_end = text.find('\n');
    if (!pending.hosts || !pending.hosts->contains(text.substr(0, line_end)))
        return;
    Asked& asked = pending.hosts->at(text.substr(0, line_end));
    pending.bytes += text.size();
    if (line_end == std::string::npos)
        asked.deadline = pending.asked_at + time_to_answer;
    else if (pending.bytes > all_answers_limit)
        asked.reply = {control::failed, "the hosts' answers are too large together; ask for fewer jobs"};
    else
        asked.reply = control::parse_reply(std::string_view(text).substr(line_end + 1));
}

void Questions::finish(Pending& pending) {
    Member* member = fleets_.member_for(pending.app);
    if (Store* store = member ? member->store() : nullptr)
        store->withdraw(pending.id);
    if (!pending.hosts || !pending.problem.empty())
        return pending.on_answers({}, pending.problem.empty() ? "Redis does not answer" : pending.problem);
    std::vector<HostAnswer> answers;
    for (auto& [id, asked] : *pending.hosts)
        answers.push_back({asked.name, std::move(asked.reply)});
    std::ranges::sort(answers, {}, &HostAnswer::host);
    pending.on_answers(std::move(answers), "");
}

void Questions::respond(const std::string& app, const Question& question) {
    const auto answer = [this, app, id = question.id](const control::Reply& reply) {
        send_answer(app, id, reply);
    };
    send_answer(app, question.id, std::nullopt);
    try {
        responder_(app, parse_flat_object(question.text).get<Options>(), answer);
    } catch (const control::CommandError& error) {
        answer({error.status, error.what()});
    } catch (const Json::exception&) {
        answer({control::failed, "it does not understand the search"});
    }
}

void Questions::send_answer(const std::string& app, const std::string& question,
                            const std::optional<control::Reply>& reply) {
    Member* member = fleets_.member_for(app);
    Store* store = member ? member->store() : nullptr;
    if (!store)
        return;
    auto encoded = reply ? "\n" + control::encode(*reply) : "";
    if (encoded.size() > one_answer_limit)
        encoded = "\n" + control::encode(
                             control::Reply{control::failed, "its answer is too large; ask for fewer jobs"});
    store->answer(question, member->id() + encoded);
}

} // namespace drover::fleet

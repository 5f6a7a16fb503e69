#pragma once

#include <list>

#include "control/protocol.hpp"
#include "fleet/fleets.hpp"

namespace drover::fleet {

/// One other host's part of an answer.
struct HostAnswer {
    std::string host;
    std::optional<control::Reply> reply; ///< Nothing if it has not answered. Nothing in it is trusted.
};

/// Asks the other hosts of a fleet about their running jobs and their history, and answers them in turn. A
/// question waits in Redis until each host's next beat. The host says at once that it has seen it, and later
/// answers.
class Questions {
public:
    using Options = std::map<std::string, std::string>;
    using Answer = std::function<void(const control::Reply&)>;
    /// It may throw control::CommandError.
    using Responder = std::function<void(const std::string& app, const Options& question, Answer answer)>;
    /// `problem` is set if the others could not be asked.
    using OnAnswers = std::function<void(std::vector<HostAnswer> answers, const std::string& problem)>;

    Questions(Fleets& fleets, os::Ticker& ticker, Responder responder)
        : fleets_(fleets), ticker_(ticker), responder_(std::move(responder)) {}

    void ask(const std::string& app, const Options& question, OnAnswers on_answers);
    /// Call after each plan.
    void review(Seconds now);

private:
    struct Asked {
        std::string name;
        Seconds deadline = 0;
        std::optional<control::Reply> reply;
    };
    struct Pending {
        std::string app;
        std::string id;
        OnAnswers on_answers;
        Seconds asked_at = 0;
        std::optional<std::map<std::string, Asked>> hosts; ///< By member, once Redis has told of them.
        std::string problem;
        Seconds next_look = long_ago;
        std::size_t bytes = 0;
    };
    /// Redis may answer after the question has been given up.
    using SharedQuestion = std::shared_ptr<Pending>;

    void send(const SharedQuestion& pending, const Options& question, const Member& member, Store& store);
    void collect_answers(const SharedQuestion& pending, Seconds now);
    static void take_answer(Pending& pending, const std::string& text);
    [[nodiscard]] static bool is_over(const Pending& pending, Seconds now);
    void finish(Pending& pending);

    void respond(const std::string& app, const Question& question);
    void send_answer(const std::string& app, const std::string& question,
                     const std::optional<control::Reply>& reply);

    Fleets& fleets_;
    os::Ticker& ticker_;
    Responder responder_;
    std::list<SharedQuestion> pending_;
    std::map<std::string, Seconds> seen_; ///< Each beat brings a question again, until its asker removes it.
};

} // namespace drover::fleet

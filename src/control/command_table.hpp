#pragma once

// Every command of Drover. The command line, its help and completion, the control socket's rights and the
// HTTP routes all come from this one table. A new row also needs a handler in master/commands, and a line in
// docs/commands.md.

#include <vector>

#include "control/protocol.hpp"

namespace drover::control {

/// What a shell offers for a value. They can be combined.
enum Offer : unsigned { nothing = 0, files = 1, directories = 2, apps = 4, pools = 8, programs = 16 };

/// An operand or an option on the command line. Unless the command has its own function in `cli/`, its first
/// operand becomes the request's target, and each option goes into the request's options under its long name.
struct Argument {
    const char* name; ///< `APP` for an operand; `--json` or `-n,--lines` for an option.
    const char* help;
    const char* value = nullptr; ///< How the help names an option's value. Null for a flag.
    unsigned offers = nothing;
    std::vector<const char*> words; ///< Fixed values that a shell offers.
    bool is_list = false;
    bool is_required = false;
    bool refuses_empty = false;
    std::optional<std::pair<long, long>> range; ///< For a number.
    std::vector<const char*> excludes;          ///< Earlier arguments that it cannot go with.
    bool Request::*field = nullptr;             ///< For a flag that has a field of its own in a request.
    const char* sends = nullptr; ///< If it is given, this request is sent in place of the command's.
    /// A master from before this option would ignore it. So the request is sent as its `newer_name`, which
    /// such a master refuses.
    bool needs_newer_master = false;

    [[nodiscard]] bool is_operand() const { return name[0] != '-'; }
    [[nodiscard]] bool is_flag() const { return !is_operand() && value == nullptr; }
    /// `APP`, `--json`, `--lines`.
    [[nodiscard]] std::string key() const;
};

/// Who may send the command to the master.
enum class Who {
    not_sent,  ///< The command line does the work itself, or sends other commands.
    admin,     ///< Root and the master's user.
    app_users, ///< Also the user of an app, who is shown and can name only that user's apps.
};

/// The dashboard's token counts as an admin.
enum class Http {
    none,
    get,       ///< `GET /api/NAME`
    post,      ///< `POST /api/NAME`
    own_route, ///< `web/routes.cpp` has a route outside the API for it.
};

struct Command {
    const char* name; ///< Two words for a subcommand.
    /// Its line in `drover --help`. With "", the command is hidden. With null, it is only a request to the
    /// master.
    const char* help = nullptr;
    std::vector<Argument> arguments;
    Who who = Who::not_sent;
    Http http = Http::none;
    bool answers_json = false;         ///< Else the API wraps its text as {"message": ...}.
    bool works_while_stopping = false; ///< Else a master that is draining refuses it.
    /// The API otherwise leaves out an option that is null or false, as a script's unset variable is.
    bool unset_is_empty = false;
    const char* newer_name = nullptr; ///< See Argument::needs_newer_master. It takes the same handler.

    [[nodiscard]] bool is_listed() const { return help != nullptr && *help != '\0'; }
};

/// In the order of `drover --help`.
const std::vector<Command>& commands();
/// The options that go with any command.
const std::vector<Argument>& common_options();

/// By either of its names. Null if there is none.
const Command* find_command(std::string_view name);

} // namespace drover::control

#pragma once

// A configuration file that `init` or an importer is building, with the notes that go with it.

#include <set>
#include <stdexcept>
#include <string>
#include <vector>

namespace drover::setup {

/// What the user gave cannot be used. The text is what is wrong, then the fix.
struct InputError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// One key of the file. Values are given as the loader is to read them, so `${X}` is a variable.
struct Item {
    std::string key;
    std::string yaml; ///< Empty for a map.
    std::string comment;
    std::vector<Item> items;
    bool commented_out = false;

    /// Each returns the new item. Adding another item invalidates that reference.
    Item& set(const std::string& name, const std::string& value, const std::string& remark = "");
    /// In quotes, so that no editor takes it for a number or a boolean.
    Item& set_text(const std::string& name, const std::string& value);
    Item& set_list(const std::string& name, const std::vector<std::string>& values,
                   const std::string& remark = "");
    /// Finds or adds a map.
    Item& map(const std::string& name);
};

class Draft {
public:
    std::string heading;
    Item root;

    /// A note that holds for several subjects is given once.
    void note(const std::string& subject, const std::string& text);

    [[nodiscard]] std::string yaml() const;
    [[nodiscard]] std::vector<std::string> notes() const;

private:
    struct Note {
        std::vector<std::string> subjects;
        std::string text;
    };

    std::vector<Note> notes_;
};

/// Escapes each `${` as `$${`, so that the loader does not read it as a variable.
std::string literal(std::string_view text);

/// The valid name closest to `wanted` that is not in `taken`. Adds it to `taken`.
std::string unique_name(const std::string& wanted, std::set<std::string>& taken);

/// `shop` for /var/www/shop/current.
std::string app_name_for(const std::string& directory);

} // namespace drover::setup

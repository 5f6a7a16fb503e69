#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "config/yaml/document.hpp"

namespace drover::config {

/// A value with the place that it came from. If the value is bad, each reader reports a problem, leaves
/// `into` unchanged and returns false.
class Field {
public:
    Field(NodePtr node, std::string file, int line, std::string path, Problems& problems);

    [[nodiscard]] const Node& node() const { return *node_; }
    [[nodiscard]] const std::string& file() const { return file_; }
    [[nodiscard]] int line() const { return line_; }

    void error(const std::string& text) const;
    void warn(const std::string& text) const;

    bool text(std::string& into) const;
    bool integer(int& into, int least, int most) const;
    bool boolean(bool& into) const;
    bool duration(Seconds& into) const;
    bool size(Bytes& into) const;
    bool signal(int& into) const;
    bool umask(int& into) const;
    /// The index of the word among two or more.
    bool choice(std::size_t& into, const std::vector<std::string>& choices) const;
    /// A relative path starts from the directory of the file that holds it.
    bool path(std::string& into) const;
    /// A list, or one string that is split at spaces.
    bool words(std::vector<std::string>& into) const;

    /// Refuses a single value. That may be a secret, so the message shows `example` and does not quote it.
    [[nodiscard]] bool expect_map(const char* example) const;

    /// The items of a list; any other value is a list of one.
    [[nodiscard]] std::vector<Field> items() const;

    /// The entries of a map in file order. With `fold`, keys that differ only in case or separator are the
    /// same.
    [[nodiscard]] std::vector<std::pair<std::string, Field>> entries(bool fold = false) const;

private:
    template <class T>
    bool convert(T& into, std::optional<T> (*parse)(std::string_view), const std::string& expected) const;
    void mismatch(const std::string& expected) const;

    NodePtr node_;
    std::string file_;
    int line_;
    std::string path_;
    Problems* problems_;
};

/// A map with fixed keys.
class Section {
public:
    /// Reports each key outside `keys`. `elsewhere` maps a key that is valid in another place to the advice
    /// for it.
    Section(const Field& field, const std::vector<std::string>& keys,
            const std::map<std::string, std::string>& elsewhere = {});

    /// Null if the key is absent.
    [[nodiscard]] const Field* find(const std::string& key) const;

private:
    std::map<std::string, Field> fields_;
};

} // namespace drover::config

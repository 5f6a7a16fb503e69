#include "workers/output/shared_outputs.hpp"

namespace drover::workers {

void SharedOutputs::add(os::Fd fd, const std::string& app) {
    // It is listed only once it is whole, and its address stays the same when it is.
    std::list<Entry> added;
    Entry& entry = added.emplace_back(Entry{app, events_.lines_of({app}, false)});
    entry.reader = std::make_unique<os::OutputReader>(
        loop_, std::move(fd), [this, &entry](pid_t writer, std::string_view bytes) {
            if (telemetry::OutputLines* lines = lines_of_(writer))
                return lines->add(bytes);
            entry.other_lines.set_pid(writer);
            entry.other_lines.add(bytes);
        });
    entries_.splice(entries_.end(), added);
}

void SharedOutputs::drain() {
    for (Entry& entry : entries_)
        entry.reader->drain();
}

void SharedOutputs::drop_ended() {
    for (Entry& entry : entries_) {
        if (entry.reader->ended())
            entry.other_lines.finish();
    }
    entries_.remove_if([](const Entry& entry) { return entry.reader->ended(); });
}

void SharedOutputs::each(const std::function<void(const os::OutputReader&, int&)>& visit) {
    for (Entry& entry : entries_)
        visit(*entry.reader, entry.kept_by);
}

SharedOutputs::Saved SharedOutputs::save() const {
    Saved saved;
    for (const Entry& entry : entries_)
        saved.emplace_back(entry.reader->fd(), entry.app);
    return saved;
}

void SharedOutputs::restore(const Saved& saved) {
    for (const auto& [fd, app] : saved)
        add(os::inherit(fd), app);
}

} // namespace drover::workers

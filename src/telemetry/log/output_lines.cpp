#include "telemetry/log/output_lines.hpp"

#include <utility>

#include "base/text.hpp"

namespace drover::telemetry {
namespace {

constexpr std::size_t output_line_limit = 16 << 10;
constexpr std::size_t boot_text_limit = 3000;

} // namespace

OutputLines::OutputLines(Log& log, Origin origin, bool booting)
    : log_(log), origin_(std::move(origin)), booting_(booting) {}

void OutputLines::add(std::string_view bytes) {
    if (booting_)
        boot_text_ += bytes.substr(0, boot_text_limit - boot_text_.size());
    held_ += bytes;
    if (!booting_ || held_.size() > output_line_limit)
        write_whole_lines();
}

void OutputLines::write_whole_lines() {
    std::string_view rest = held_;
    while (true) {
        const auto end = rest.substr(0, output_line_limit + 1).find('\n');
        if (end == std::string_view::npos && rest.size() <= output_line_limit)
            break;
        write(rest.substr(0, std::min(end, output_line_limit)));
        rest.remove_prefix(end == std::string_view::npos ? output_line_limit : end + 1);
    }
    held_ = std::string(rest);
}

void OutputLines::write(std::string_view line) {
    if (trim(line).empty())
        return;
    if (line.ends_with('\r'))
        line.remove_suffix(1);
    log_.write({Level::output, origin_, std::string(line)});
}

void OutputLines::end_boot() {
    booting_ = false;
    boot_text_ = {};
    write_whole_lines();
}

void OutputLines::finish() {
    end_boot();
    write(std::exchange(held_, {}));
}

std::string OutputLines::take_boot_text() {
    held_.clear();
    std::vector<std::string> lines;
    for (const auto& line : split(without_colours(std::exchange(boot_text_, {})), '\n')) {
        if (!trim(line).empty())
            lines.emplace_back(trim(line));
    }
    return join(lines, "\n");
}

} // namespace drover::telemetry

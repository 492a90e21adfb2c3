#include <algorithm>

#include <fmt/format.h>

#include <composer/base/error.h>
#include <composer/base/files.h>
#include <composer/cli/command_line.h>
#include <composer/cli/report/page.h>

namespace composer::cli {
namespace {

constexpr std::string_view usage = "Usage: composer report RUN... [--output FILE]";

struct Arguments {
  std::vector<std::filesystem::path> runs;
  std::filesystem::path output = "report.html";
};

Arguments parse_arguments(const Words& words) {
  constexpr std::string_view output_prefix = "--output=";
  Arguments arguments;
  Words outputs;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "--output" || word == "-o") {
      outputs.push_back(i + 1 < words.size() ? words[++i] : "");
    } else if (word.starts_with(output_prefix)) {
      outputs.push_back(word.substr(output_prefix.size()));
    } else if (word.starts_with('-')) {
      throw ConfigError("report has no option '{}'\n{}", word, usage);
    } else {
      arguments.runs.push_back(expand_home(word));
    }
  }
  if (outputs.size() > 1) throw ConfigError("--output is given {} times; keep one", outputs.size());
  if (!outputs.empty()) arguments.output = expand_home(outputs.front());
  // This also catches `--output runs/*`, which would put the page in a run's place.
  if (arguments.output.extension() != ".html") {
    throw ConfigError("report writes an HTML page; give --output NAME.html");
  }
  if (arguments.runs.empty()) throw ConfigError("no run was given\n{}", usage);
  return arguments;
}

}  // namespace

int report(const Registry& /*registry*/, const Words& words) {
  if (std::ranges::any_of(words,
                          [](const auto& word) { return word == "--help" || word == "-h"; })) {
    fmt::print(
        "Writes one HTML page, report.html by default, with the runs' curves and hparams.\n"
        "A RUN is a run's folder or a metrics file.\n{}\n",
        usage);
    return 0;
  }
  const auto [paths, output] = parse_arguments(words);
  const std::vector<report::Run> runs = report::read_runs(paths);
  const std::string page = report::render_page(runs);
  for (const report::Run& run : runs) {
    if (!run.metrics.torn) continue;
    print_notice(fmt::format("the last line of {} is unfinished, and is left out", run.name));
  }
  make_room_for(output);
  write_file(output, page);
  fmt::print("Wrote {}\n", output.string());
  return 0;
}

}  // namespace composer::cli

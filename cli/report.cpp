#include <algorithm>

#include <fmt/format.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/cli/command_line.h>
#include <composer/cli/report/page.h>

namespace composer::cli {

int report(const Registry& registry, const Words& words) {
  const CommandLine line(
      "report",
      "Writes one HTML page with the runs' curves and hparams. A RUN is a run's folder or a "
      "metrics file.",
      {{"output", "The page to write; report.html by default", Option::Value::required, "FILE",
        'o'}},
      words, "RUN...");
  if (line.print_help(registry)) return 0;
  const std::filesystem::path output =
      detail::expand_home(line.value("output").value_or("report.html"));
  // This also catches `--output runs/*`, which would put the page in a run's place.
  if (output.extension() != ".html") {
    throw ConfigError("report writes an HTML page; give --output NAME.html");
  }
  std::vector<std::filesystem::path> paths;
  for (const std::string& word : line.operands()) paths.push_back(detail::expand_home(word));
  // `runs/*` may take in the folder of a run that never trained.
  const auto lacks_metrics = [](const std::filesystem::path& path) {
    return is_directory(path) && !exists(path / "metrics.jsonl");
  };
  if (!std::ranges::all_of(paths, lacks_metrics)) {
    for (const auto& path : paths) {
      if (lacks_metrics(path)) print_notice(fmt::format("{} has no metrics", path.string()));
    }
    std::erase_if(paths, lacks_metrics);
  }

  const std::vector<report::Run> runs = report::read_runs(paths);
  const std::string page = report::render_page(runs);
  for (const report::Run& run : runs) {
    if (!run.metrics.torn) continue;
    print_notice(fmt::format("the last line of {} is unfinished, and is left out", run.name));
  }
  make_room_for(output);
  detail::write_file(output, page);
  fmt::print("Wrote {}\n", output.string());
  return 0;
}

}  // namespace composer::cli

#include <composer/callbacks/loggers/tensorboard.h>

#include <algorithm>
#include <charconv>
#include <ctime>
#include <string>
#include <system_error>
#include <vector>

#include <fmt/format.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/callbacks/detail/output_path.h>
#include <composer/callbacks/loggers/detail/tensorboard_events.h>
#include <composer/core/state.h>

namespace composer {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view name_prefix = "events.out.tfevents.";
constexpr std::string_view name_suffix = ".composer";

std::vector<std::string> event_files(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(name_prefix)) names.push_back(name);
  }
  return names;
}

/// TensorBoard reads files in the order of their names, which must hold whatever the clock says.
std::string next_file_name(const fs::path& folder) {
  int64_t seconds = std::time(nullptr);
  for (const std::string& name : event_files(folder)) {
    uint32_t earlier = 0;
    std::from_chars(name.data() + name_prefix.size(), name.data() + name.size(), earlier);
    seconds = std::max(seconds, int64_t{earlier} + 1);
  }
  return fmt::format("{}{:010}{}", name_prefix, seconds, name_suffix);
}

/// In a folder of their own, the files of an earlier run of this name show as another run.
void move_events_aside(const fs::path& folder) {
  const fs::path aside = detail::free_name(folder / "earlier");
  for (const std::string& name : event_files(folder)) {
    if (!name.ends_with(name_suffix)) continue;
    detail::create_folder(aside);
    std::error_code error;
    fs::rename(folder / name, aside / name, error);
    if (error) throw DataError("cannot move {}: {}", (folder / name).string(), error.message());
  }
}

}  // namespace

void TensorBoardLoggerHparams::describe(Schema& s) {
  s.field("log_dir", log_dir,
          "Events go in a folder of the run's name inside it. Unset: in tensorboard, inside the "
          "run's folder");
  detail::check_local(s, "log_dir", log_dir);
  s.field("flush_interval", flush_interval,
          "Batches to gather before writing; they are also written once a second")
      .at_least(1);
  s.field("rank_zero_only", rank_zero_only, "Only the first process logs")
      .no_effect("loggers run on rank 0 alone");
}

TensorBoardLogger::TensorBoardLogger(const TensorBoardLoggerHparams& settings,
                                     const Context& context)
    : Plugin(settings),
      folder_(context.run_folder / "tensorboard"),
      buffer_(settings.flush_interval) {}

void TensorBoardLogger::on(Event event, State& state) {
  if (event == Event::init && hparams().log_dir) {
    folder_ = detail::path_or(hparams().log_dir, state.name_fields(), {}) / state.run_name;
  }
  if (event == Event::after_dataloader) step_ = state.timestamp.batch + 1;
  if (buffer_.begins(event, state)) begin(state);
}

void TensorBoardLogger::begin(const State& state) {
  flush();
  if (state.timestamp.batch == 0) move_events_aside(folder_);
  open_in(folder_);
  // Also in a fresh run, since TensorBoard forgets nothing at the first start that it meets.
  append(detail::start_event(state.timestamp.batch + 1) +
         detail::hparams_event(detail::flatten_yaml(state.config, "the run's config")));
}

void TensorBoardLogger::write(const Record& record) {
  if (buffer_.add(record)) flush();
}

void TensorBoardLogger::write_image(const Image& image, const Timestamp& time) {
  append(detail::image_event(image, std::max(time.batch, step_)));
}

void TensorBoardLogger::between_steps(State& /*state*/, const Boundary& boundary) {
  if (buffer_.reach(boundary)) flush();
}

void TensorBoardLogger::flush() {
  std::string events;
  for (const auto& record : buffer_.take()) events += detail::scalars_event(record);
  if (!events.empty()) append(events);
}

void TensorBoardLogger::open_in(const fs::path& folder) {
  file_.emplace(folder / next_file_name(folder));
  file_->append(detail::version_event());
}

void TensorBoardLogger::append(std::string_view events) {
  // Among the files of training, a score at an earlier step would hide all that came after it.
  if (!file_) open_in(folder_ / "eval");
  file_->append(events);
}

}  // namespace composer

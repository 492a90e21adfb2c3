#include <algorithm>
#include <cstdio>
#include <exception>
#include <new>
#include <span>
#include <utility>

#include <ATen/ATen.h>

#include <composer/base/byte_size.h>
#include <composer/distributed/detail/launcher.h>
#include <composer/distributed/join.h>
#include <composer/hparams/load.h>
#include <composer/run/assemble.h>
#include <composer/run/detail/step_timer.h>
#include <composer/run/detail/tuning/calibrate.h>
#include <composer/run/detail/tuning/records.h>
#include <composer/run/detail/tuning/trial_folder.h>
#include <composer/run/load_run.h>
#include <composer/run/tune.h>
#include <composer/trainer/detail/torch_errors.h>

namespace composer {
namespace {

using namespace detail::trial_protocol;

double median_seconds(std::span<const detail::StepTimer::Step> steps) {
  std::vector<double> ms(steps.size());
  std::ranges::transform(steps, ms.begin(), &detail::StepTimer::Step::ms);
  std::ranges::sort(ms);
  return (ms[(ms.size() - 1) / 2] + ms[ms.size() / 2]) / 2 / 1000;
}

/// Counts as a tensor. On the CPU it is never touched, and so takes nothing from the machine.
at::Tensor ballast(int64_t bytes, at::Device device) {
  return at::empty({std::max<int64_t>(bytes, 0)}, at::dtype(at::kByte).device(device));
}

void claim_room_to_open(int64_t bytes, at::Device device) {
  try {
    detail::translate_torch_errors([&] { return ballast(bytes, device); });
  } catch (const OutOfMemoryError&) {
    throw OutOfMemoryError("out of memory: it takes {} to open the data and build the model",
                           detail::format_bytes(bytes));
  }
}

Cost measure_steps(const nlohmann::json& task, const RunHparams& run,
                   const std::shared_ptr<ProcessGroup>& group) {
  configure_process_for(run, *group);
  const detail::TensorMemory memory(run);
  const at::Device device = memory.device();
  claim_room_to_open(task.at("opening_bytes"), device);
  TrainerOptions options = assemble(run, group);
  const at::Tensor real_data =
      ballast(task.at("fixed_bytes").get<int64_t>() - detail::bytes_beside_weights(options, memory),
              device);
  const auto timer = std::make_shared<detail::StepTimer>();
  options.callbacks.push_back(timer);
  Trainer trainer(std::move(options));

  const int steps = run.tuning.profile_end_step;
  while (timer->step_count() < steps) {
    // The first steps take what is free, to try out algorithms and graphs, and can do without.
    if (!device.is_cpu() && timer->step_count() == run.tuning.profile_start_step) {
      detail::release_gpu_memory(device);
      memory.restart_peak();
    }
    if (!trainer.step() && timer->step_count() < steps) {
      throw Error("the run ended after {} of {} steps; raise max_duration", timer->step_count(),
                  steps);
    }
  }
  const std::vector<detail::StepTimer::Step> timed = timer->steps();
  // A graph's memory is reserved without being in use, and gpu_memory_limit counts that too.
  const int64_t peak =
      device.is_cpu() ? memory.peak() : detail::gpu_memory_use(device).peak_reserved;
  return {.peak_bytes = trainer.state().process_group->max(peak),
          .step_seconds = median_seconds(std::span(timed).subspan(run.tuning.profile_start_step))};
}

detail::Link measure_link(RunHparams run, ProcessGroup& group) {
  run.process = {};
  configure_process_for(run, group);
  const at::Device device = detail::TensorMemory(run).device();
  return detail::calibrate_link(group, device);
}

nlohmann::json answer(const nlohmann::json& task, const RunHparams& run,
                      const std::shared_ptr<ProcessGroup>& group) {
  const auto kind = task.at("task").get<std::string>();
  if (kind == time_steps) return measure_steps(task, run, group);
  if (kind == probe_data) return detail::calibrate_data(run);
  if (kind == probe_model) return detail::calibrate_model(run, task.at("thread_counts"));
  return measure_link(run, *group);
}

int status_for(const std::exception& error) {
  if (dynamic_cast<const OutOfMemoryError*>(&error) != nullptr ||
      dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return out_of_memory_status;
  }
  return dynamic_cast<const ConfigError*>(&error) != nullptr ? bad_config_status : failure_status;
}

}  // namespace

int run_trial(const Registry& registry, const std::filesystem::path& folder) {
  // It outlives an error, so that the cause is reported before other ranks find this one gone.
  std::shared_ptr<ProcessGroup> group;
  try {
    const RunHparams run = load_run({.file = folder / run_file}, registry).hparams;
    group = join_ranks({.timeout = std::chrono::duration<double>(2 * run.tuning.trial_timeout)});
    const nlohmann::json task = detail::read_json(folder / task_file);
    const auto json = detail::translate_torch_errors([&] { return answer(task, run, group); });
    if (group->rank() == 0) detail::write_json(folder / answer_file, json);
    group->barrier();
    return 0;
  } catch (const std::exception& error) {
    const int status = status_for(error);
    detail::report_to_launcher({group ? group->rank() : 0, status, error.what()});
    fmt::print(stderr, "error: {}\n", error.what());
    return status;
  }
}

}  // namespace composer

#include <composer/trainer/detail/agreement.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/first_few.h>
#include <composer/hparams/detail/flatten.h>
#include <composer/hparams/dump.h>
#include <composer/trainer/detail/mesh.h>
#include <composer/trainer/detail/packing.h>

namespace composer::detail {
namespace {

using Facts = std::map<std::string, std::string>;

bool is_about_the_machine(const std::string& key) {
  constexpr auto patterns = std::to_array(
      {"num_threads", "memory_limit", "gpu_memory_limit", "nproc", "dist_timeout", "output_dir",
       "dataloader.*", "*.datadir", "progress_bar", "log_to_console", "console_*"});
  return std::ranges::any_of(patterns, [&](auto pattern) { return matches_glob(pattern, key); });
}

Facts facts_of(std::string_view config) {
  Facts facts;
  for (const auto& [key, value] : flatten_yaml(config, "the run's config")) {
    if (!is_about_the_machine(key)) facts[key] = value;
  }
  return facts;
}

std::string encode(const Facts& facts) {
  std::string text;
  for (const auto& [key, value] : facts) text.append(key).append(1, '\0').append(value) += '\0';
  return text;
}

Facts decode(std::string_view text) {
  const auto take = [&] {
    const std::string_view item = text.substr(0, text.find('\0'));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    return std::string(item);
  };
  Facts facts;
  while (!text.empty()) {
    const std::string key = take();
    facts[key] = take();
  }
  return facts;
}

/// Whether every rank gave the same text. Only a hash is sent.
bool all_say(ProcessGroup& group, std::string_view text) {
  const auto hash = static_cast<int64_t>(RandomKey(0).with(text).bits() >> 1U);
  std::array extremes{hash, -hash};
  group.all_reduce(at::from_blob(extremes.data(), {2}, at::kLong), Reduction::max).wait();
  return extremes[0] == -extremes[1];
}

void check_same(ProcessGroup& group, const Facts& facts) {
  const std::string text = encode(facts);
  if (all_say(group, text)) return;

  const std::vector<std::string> texts = group.gather_text(text);
  const auto other = std::ranges::find_if(texts, [&](const auto& it) { return it != texts[0]; });
  std::array sides{decode(texts[0]), decode(*other)};
  for (const auto& [key, value] : sides[0]) sides[1].try_emplace(key, "unset");
  std::vector<std::string> differences;
  for (const auto& [key, value] : sides[1]) {
    const std::string& first = sides[0].try_emplace(key, "unset").first->second;
    if (first != value) differences.push_back(fmt::format("{} ({} and {})", key, first, value));
  }
  throw ConfigError("ranks 0 and {} differ in {}; give every rank the same run",
                    other - texts.begin(), first_few(differences));
}

template <class Plugins>
std::string names_of(const Plugins& plugins) {
  std::vector<std::string_view> names(plugins.size());
  std::ranges::transform(plugins, names.begin(), [](const auto& plugin) { return plugin->name(); });
  return fmt::format("[{}]", fmt::join(names, ", "));
}

std::string length_of(const std::shared_ptr<Dataset>& data) {
  if (!data) return "none";
  const auto size = data->size();
  return size ? std::to_string(*size) : "a stream";
}

}  // namespace

void sum_over_ranks(const State& state, NamedTensors& numbers) {
  ProcessGroup& group = *state.process_group;
  if (group.size() == 1) return;
  const auto exact = at::dtype(at::kDouble).device(state.device);
  Facts names;
  for (const auto& [name, number] : numbers) names[name];
  if (!all_say(group, encode(names))) {
    for (const std::string& text : group.gather_text(encode(names))) {
      for (const auto& [name, nothing] : decode(text))
        numbers.try_emplace(name, at::zeros({}, exact));
    }
  }

  std::vector<at::Tensor> own;
  for (const auto& [name, number] : numbers) own.push_back(number.detach().to(exact).reshape({}));
  const at::Tensor sums = at::stack(own);
  if (!speaks_for_samples(state, group.rank())) sums.zero_();
  group.sum(sums);
  for (int64_t i = 0; auto& [name, number] : numbers) number = sums[i++];
}

std::vector<std::vector<at::Tensor>> gather_tensors(const State& state,
                                                    const std::vector<at::Tensor>& own) {
  // The hosts exchange only the shapes, and so need not wait for their devices.
  ProcessGroup& group = *state.process_group;
  std::vector<Packing> packings;
  int64_t longest = 0;
  for (const std::string& description : group.gather_text(Packing::describe(own))) {
    longest = std::max(longest, packings.emplace_back(description).bytes());
  }
  const at::Tensor rows =
      at::zeros({group.size(), longest}, at::dtype(at::kByte).device(state.device));
  const std::vector<at::Tensor> places = packings[group.rank()].views_of(rows[group.rank()]);
  for (size_t i = 0; i < own.size(); ++i) places[i].copy_(own[i].detach());
  group.all_gather(rows).wait();

  std::vector<std::vector<at::Tensor>> all;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (speaks_for_samples(state, rank)) all.push_back(packings[rank].views_of(rows[rank]));
  }
  return all;
}

void check_same_config(ProcessGroup& group, std::string_view config) {
  if (group.size() > 1) check_same(group, facts_of(config));
}

void check_same_run(ProcessGroup& group, const TrainerOptions& options) {
  if (group.size() == 1) return;
  Facts facts = facts_of(options.config.empty() ? dump(options.hparams) : options.config);
  facts["the device"] =
      c10::DeviceTypeName((options.device ? *options.device : default_device()).type(), true);
  facts["the algorithms"] = names_of(options.algorithms);
  facts["the samples to train on"] = length_of(options.train_data);
  facts["the samples to validate on"] = length_of(options.val_data);
  if (options.optimizer) {
    const auto optimizer = options.optimizer.build();
    facts["the optimizer"] = fmt::format("{} at {}", optimizer->name(), optimizer->rates().lr);
  }
  for (const LearnerHparams& learner : options.learners) {
    for (const auto& [key, value] : facts_of(dump(learner))) {
      facts[fmt::format("learners.{}.{}", learner.name, key)] = value;
    }
  }
  for (const Evaluator& evaluator : options.evaluators) {
    facts[fmt::format("the samples of '{}'", evaluator.hparams.label)] = length_of(evaluator.data);
  }
  for (const auto& [name, tensor] : options.model->tensors()) {
    facts["the model's " + name] = fmt::format("{}{} {}", tensor.requires_grad() ? "trained " : "",
                                               c10::toString(tensor.scalar_type()), tensor.sizes());
  }
  check_same(group, facts);
}

void count_batch(const State& state, Timestamp& time, const Share& share, int64_t tokens,
                 double seconds) {
  ProcessGroup& group = *state.process_group;
  const bool counts = share.size() > 0 && speaks_for_samples(state, group.rank());
  std::array sums{counts ? static_cast<double>(tokens) : 0, group.rank() == 0 ? seconds : 0};
  if (group.size() > 1) group.sum(at::from_blob(sums.data(), {2}, at::kDouble));
  time.finish_batch(share.total, static_cast<int64_t>(sums[0]), sums[1]);
}

}  // namespace composer::detail

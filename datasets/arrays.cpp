#include <composer/datasets/arrays.h>

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/checkpoint/detail/safetensors_format.h>
#include <composer/datasets/detail/loaded_samples.h>
#include <composer/datasets/detail/npy.h>
#include <composer/hparams/detail/wording.h>

namespace composer {
namespace {

using Names = std::vector<std::string>;

struct Array {
  /// For messages.
  std::string name;
  at::Tensor values;

  /// Throws with the first element that is not `valid`.
  void check_each(const at::Tensor& valid, std::string_view complaint) const {
    if (valid.all().item<bool>()) return;
    const auto first = valid.flatten().to(at::kByte).argmin().item<int64_t>();
    throw DataError("{}: sample {} (from 0) holds {}, {}", name,
                    first / (values.numel() / values.size(0)),
                    values.flatten()[first].to(at::kDouble).item<double>(), complaint);
  }

  /// A scalar for each sample becomes a vector of one.
  at::Tensor floats() const {
    const at::Tensor result = values.to(at::kFloat);
    // The extremes first, since a mask of all elements takes as much memory again.
    const auto [least, greatest] = result.aminmax();
    if (!(least.isfinite() & greatest.isfinite()).item<bool>()) {
      check_each(result.isfinite(), "which is not finite in fp32; replace it, or drop the sample");
    }
    return result.dim() == 1 ? result.unsqueeze(1) : result;
  }

  at::Tensor integers() const {
    if (values.is_floating_point()) {
      throw DataError("{} holds floats; save it as integers, or remove integer_inputs", name);
    }
    return (values.dim() == 1 ? values.unsqueeze(1) : values).to(at::kLong);
  }
};

/// The file's arrays, of which at least those that are `wanted` are read. No names mean all.
NamedTensors read_arrays(const std::string& path, const Names& wanted) {
  const auto file = detail::open_file(path);
  const std::string start = file->read_text(0, std::min<int64_t>(file->size(), 9));
  if (start.starts_with(detail::npy_magic)) {
    int64_t offset = 0;
    return {{"", detail::read_npy(file->name(), file->size(), [&](std::span<char> target) {
               file->read(offset, target);
               offset += std::ssize(target);
             })}};
  }
  if (start.ends_with('{')) return detail::read_safetensors_from(*file);
  if (start.starts_with("PK")) {
    if (detail::is_url(path)) throw DataError("{} is a .npz file; download it first", file->name());
    return detail::read_npz(path, [&](const std::string& name) {
      return wanted.empty() || std::ranges::count(wanted, name) > 0;
    });
  }
  throw DataError("{} is no .npy, .npz or safetensors file; for CSV or Parquet, use table",
                  file->name());
}

Names names_of(const NamedTensors& arrays) {
  Names names;
  for (const auto& [name, array] : arrays) names.push_back(name);
  return names;
}

Array only_array(const std::string& path) {
  const NamedTensors arrays = read_arrays(detail::expand_home(path), {});
  if (arrays.size() != 1) {
    throw DataError("{} holds the arrays {}; give it as path, and names as inputs and targets",
                    detail::display_location(path), names_of(arrays));
  }
  return {detail::display_location(path), arrays.begin()->second};
}

std::vector<Array> named_arrays(const std::string& path, const Names& names) {
  const NamedTensors arrays = read_arrays(detail::expand_home(path), names);
  const std::string file = detail::display_location(path);
  if (arrays.contains("")) {
    throw DataError("{} holds one array, with no name; give it as inputs, and remove path", file);
  }
  std::vector<Array> found;
  for (const std::string& name : names) {
    if (!arrays.contains(name)) {
      throw DataError("{} has no array '{}'; {}", file, name,
                      detail::suggest(name, names_of(arrays)));
    }
    found.push_back({fmt::format("'{}' in {}", name, file), arrays.at(name)});
  }
  return found;
}

/// The inputs, and then any targets.
std::vector<Array> open_arrays(const ArraysHparams& hparams) {
  Names names{hparams.inputs};
  if (hparams.targets) names.push_back(*hparams.targets);
  std::vector<Array> arrays;
  if (hparams.path) {
    arrays = named_arrays(*hparams.path, names);
  } else {
    std::ranges::transform(names, std::back_inserter(arrays), only_array);
  }
  for (const auto& [name, values] : arrays) {
    if (values.dim() == 0 || values.numel() == 0 || values.is_complex()) {
      throw DataError("{} is {} of shape {}; it needs real numbers, with a row for each sample",
                      name, c10::toString(values.scalar_type()), values.sizes());
    }
    if (const Array& inputs = arrays.front(); values.size(0) != inputs.values.size(0)) {
      throw DataError("{} has shape {}, and {} has {}; each needs one row for each sample",
                      inputs.name, inputs.values.sizes(), name, values.sizes());
    }
  }
  return arrays;
}

void check_label_shape(const Array& targets, at::IntArrayRef input_shape) {
  const at::IntArrayRef shape = targets.values.sizes();
  const bool per_sample = targets.values.numel() == shape[0];
  const bool per_pixel =
      shape.size() > 2 && input_shape.size() > 2 && shape.slice(1) == input_shape.slice(2);
  if (!per_sample && !per_pixel) {
    throw DataError(
        "{} has shape {}, but classes need one label a sample or a pixel; save argmax(1) of "
        "one-hot labels, or set task: regression",
        targets.name, shape);
  }
}

at::Tensor class_labels(const Array& targets, std::optional<int64_t> ignore_label) {
  const bool per_sample = targets.values.numel() == targets.values.size(0);
  const at::Tensor values = targets.values.to(at::kDouble);
  const at::Tensor ignored =
      ignore_label ? values.eq(*ignore_label) : at::zeros_like(values, at::kBool);
  // A pixel is left out by a negative label. In a sample's, -1 is more likely to be a class.
  const double least = per_sample ? 0 : -detail::max_label_classes;
  targets.check_each(
      ignored |
          (values.eq(values.floor()) & values.ge(least) & values.lt(detail::max_label_classes)),
      fmt::format("but a class is a whole number from 0, below {}; number the classes so, or set "
                  "task: regression",
                  detail::max_label_classes));
  const at::Tensor labels = values.masked_fill(ignored, -1).to(at::kLong);
  return per_sample ? labels.flatten() : labels;
}

SupervisedTask task_of(const Array& targets, std::optional<SupervisedTask> given) {
  return given.value_or(targets.values.is_floating_point() ? SupervisedTask::regression
                                                           : SupervisedTask::classification);
}

/// Samples without their inputs.
detail::LoadedSamples read_targets(const Array& targets, SupervisedTask task,
                                   std::optional<int64_t> ignore_label) {
  if (task == SupervisedTask::classification) {
    const at::Tensor labels = class_labels(targets, ignore_label);
    return {.targets = labels, .num_classes = labels.max().item<int64_t>() + 1};
  }
  if (ignore_label) {
    throw ConfigError(
        "arrays: {} is for regression; remove ignore_label, or set task: classification",
        targets.name);
  }
  const at::Tensor amounts = targets.floats();
  return {.targets = amounts, .num_targets = amounts[0].numel()};
}

/// The evaluation labels may lack the highest classes, or be absent.
void take_outputs(detail::LoadedSamples& samples, const ArraysHparams& training) {
  if (!training.targets) return;
  const Array targets = training.path ? named_arrays(*training.path, {*training.targets}).front()
                                      : only_array(*training.targets);
  const detail::LoadedSamples trained =
      read_targets(targets, task_of(targets, training.task), training.ignore_label);
  if (samples.targets.defined() &&
      (samples.num_classes > trained.num_classes || samples.num_targets != trained.num_targets)) {
    const auto outputs = [](const detail::LoadedSamples& set) {
      return set.num_classes ? fmt::format("{} classes", *set.num_classes)
                             : fmt::format("{} values to predict", *set.num_targets);
    };
    throw DataError("the evaluation arrays have {}, but training's {} has {}; make them agree",
                    outputs(samples), targets.name, outputs(trained));
  }
  samples.num_classes = trained.num_classes;
  samples.num_targets = trained.num_targets;
}

}  // namespace

void ArraysHparams::describe(Schema& s) {
  s.field("path", path, "A .npz or safetensors file that holds both arrays");
  s.field("inputs", inputs, "The file of the inputs; with path, their name in it").required();
  s.field("targets", targets, "The same for the targets, which only prediction can do without");
  s.field("task", task, "By default, classification for integer targets, and else regression");
  s.field("ignore_label", ignore_label,
          "A label, such as 255, that losses and metrics leave out; by default the training set's");
  s.field("integer_inputs", integer_inputs,
          "Serve inputs as int64, for an embedding, and not as fp32; by default as in training, or "
          "else false");
  s.mixin(holdout);
  s.mixin(sampling);
  s.mixin(residence);
  s.mixin(synthetic);
  s.check(targets || !task, "task", "needs targets");
  s.check(!integer_inputs.value_or(false) || !synthetic.use_synthetic, "integer_inputs",
          "cannot be synthetic; remove it, or use_synthetic");
}

std::shared_ptr<Dataset> Arrays::build(const Hparams& hparams, const DatasetContext& context) {
  if (!hparams.targets && context.split == "train") {
    throw ConfigError("arrays: training on {} needs targets; set that key",
                      detail::display_location(hparams.inputs));
  }
  const std::vector<Array> arrays = open_arrays(hparams);
  const Array& inputs = arrays.front();
  detail::LoadedSamples samples;
  if (hparams.targets) {
    const SupervisedTask task = task_of(arrays.back(), hparams.task);
    if (task == SupervisedTask::classification)
      check_label_shape(arrays.back(), inputs.values.sizes());
    samples = read_targets(arrays.back(), task, hparams.ignore_label);
  }
  samples.inputs = hparams.integer_inputs.value_or(false) ? inputs.integers() : inputs.floats();
  if (hparams.training) take_outputs(samples, *hparams.training);
  samples.select(hparams.holdout);
  return detail::serve(samples, hparams.residence, hparams.synthetic, hparams.sampling, context);
}

}  // namespace composer

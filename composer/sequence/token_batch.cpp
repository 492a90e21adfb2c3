#include <composer/sequence/token_batch.h>

#include <ranges>
#include <string>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <composer/base/error.h>

namespace composer {
namespace {

/// Each token's distance from the start of its segment.
at::Tensor positions_within(const at::Tensor& segments) {
  const at::Tensor places = at::arange(segments.size(1), segments.options().dtype(at::kLong));
  return places - std::get<0>((places * (segments != segments.roll(1, 1))).cummax(1));
}

/// The fields whose names have one prefix.
class Side {
 public:
  Side(const Batch& batch, std::string prefix, std::string_view ids_name)
      : batch_(batch), prefix_(std::move(prefix)), ids_name_(prefix_ + std::string(ids_name)) {
    if (!batch.contains(ids_name_)) {
      throw Error("the model reads token ids from '{}', but the batch has: {}; use a {}", ids_name_,
                  fmt::join(batch.fields() | std::views::transform(&Batch::Field::name), ", "),
                  prefix_ == "src." ? "dataset of pairs, such as parallel_text"
                                    : "dataset of text, such as lm");
    }
    if (ids().dim() != 2) {
      throw Error("the field '{}' has shape {}; give token ids as [rows, tokens]", ids_name_,
                  ids().sizes());
    }
  }

  const at::Tensor& ids() const { return batch_[ids_name_]; }

  /// Undefined if the batch lacks it.
  at::Tensor find(const char* name) const {
    return batch_.contains(prefix_ + name) ? like_ids(name, batch_[prefix_ + name]) : at::Tensor();
  }

  ClassTargets labels() const {
    ClassTargets targets = batch_.class_targets(prefix_ + "labels");
    if (!targets.mixed.empty() || like_ids("labels", targets.labels).is_floating_point()) {
      throw Error("the labels of tokens must be plain ids; remove any algorithm that mixes them");
    }
    return targets;
  }

  nn::Tokens tokens() const {
    nn::Tokens tokens{ids(), {}, find("segment_ids"), find("segment_pos")};
    if (tokens.segments.defined() && !tokens.positions.defined()) {
      tokens.positions = positions_within(tokens.segments);
    }
    if (const at::Tensor mask = find("attention_mask"); mask.defined()) {
      tokens.real = mask != 0;
    } else if (const at::Tensor paddings = find("paddings"); paddings.defined()) {
      tokens.real = paddings == 0;
    } else if (tokens.segments.defined()) {
      tokens.real = tokens.segments != 0;
    }
    return tokens;
  }

 private:
  at::Tensor like_ids(const char* name, const at::Tensor& field) const {
    if (field.sizes() != ids().sizes()) {
      throw Error("the field '{}{}' has shape {}, but '{}' has {}; make them agree", prefix_, name,
                  field.sizes(), ids_name_, ids().sizes());
    }
    return field;
  }

  const Batch& batch_;
  std::string prefix_;
  std::string ids_name_;
};

bool is_spelt_like_pax(const Batch& batch) {
  return batch.contains("ids") || batch.contains("tgt.ids");
}

Side target_side(const Batch& batch) {
  if (!is_spelt_like_pax(batch)) return {batch, "", "input_ids"};
  return {batch, batch.contains("tgt.ids") ? "tgt." : "", "ids"};
}

TokenTargets weighted(const at::Tensor& labels, const at::Tensor& weights, double smoothing) {
  return {at::where(weights != 0, labels, 0).to(at::kLong), weights.to(at::kFloat), smoothing};
}

}  // namespace

nn::Tokens target_tokens(const Batch& batch) { return target_side(batch).tokens(); }

nn::Tokens source_tokens(const Batch& batch) { return Side(batch, "src.", "ids").tokens(); }

TokenTargets next_token_targets(const Batch& batch) {
  const Side side = target_side(batch);
  const ClassTargets targets = side.labels();
  if (!is_spelt_like_pax(batch)) {
    const at::Tensor next = at::constant_pad_nd(targets.labels.slice(1, 1), {0, 1}, -1);
    return weighted(next, next >= 0, targets.smoothing);
  }
  at::Tensor weights = side.find("weights");
  if (!weights.defined()) weights = side.tokens().real;
  if (!weights.defined()) weights = at::ones_like(targets.labels);
  return weighted(targets.labels, weights, targets.smoothing);
}

TokenTargets masked_token_targets(const Batch& batch) {
  const ClassTargets targets = Side(batch, "", "input_ids").labels();
  return weighted(targets.labels, targets.labels >= 0, targets.smoothing);
}

}  // namespace composer

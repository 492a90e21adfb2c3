#pragma once

#include <cstdint>
#include <optional>

#include <composer/base/export.h>

namespace composer {

class Schema;

/// How tokens are chosen: greedily, by sampling or by beam search. The names are Hugging Face's.
struct COMPOSER_API SearchHparams {
  bool do_sample = false;
  double temperature = 1;
  int64_t top_k = 0;
  double top_p = 1;
  int64_t num_beams = 1;
  double length_penalty = 1;
  int64_t seed = 0;
  bool use_cache = true;

  void describe(Schema& s);
};

/// A model's `decoder`. The names are Pax's.
struct COMPOSER_API DecoderHparams {
  int64_t seqlen = 0;
  int64_t min_prefix_len = 5;
  std::optional<int64_t> eos_id;
  std::optional<int64_t> max_decode_steps;
  bool in_evaluation = false;
  SearchHparams search;

  void describe(Schema& s);
};

}  // namespace composer

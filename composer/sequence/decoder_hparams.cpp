#include <composer/sequence/decoder_hparams.h>

#include <string_view>

#include <composer/hparams/schema.h>

namespace composer {

void SearchHparams::describe(Schema& s) {
  s.field("do_sample", do_sample, "Draw each token, in place of taking the likeliest");
  s.field("temperature", temperature, "Divides the logits before a draw").at_least(1e-6);
  s.field("top_k", top_k, "Draw among this many likeliest tokens; 0 is all").at_least(0);
  s.field("top_p", top_p, "Draw among the fewest likeliest tokens that have this probability")
      .above(0)
      .at_most(1);
  s.field("num_beams", num_beams, "Above 1, the hypotheses that beam search keeps for a row")
      .at_least(1)
      .at_most(1024);
  s.field("length_penalty", length_penalty,
          "A beam's log-probability is divided by its new tokens to this power")
      .at_least(-10)
      .at_most(10);
  s.field("seed", seed, "Keys the draws of tokens and prefix lengths").at_least(0);
  s.field("use_cache", use_cache, "Keep keys and values; false is the slow reference");

  constexpr std::string_view needs_sampling =
      "only shapes draws; set do_sample: true, or remove it";
  s.check(do_sample || temperature == 1, "temperature", needs_sampling);
  s.check(do_sample || top_k == 0, "top_k", needs_sampling);
  s.check(do_sample || top_p == 1, "top_p", needs_sampling);
  s.check(!do_sample || num_beams == 1, "num_beams", "cannot be used with do_sample; keep one");
  s.check(num_beams > 1 || length_penalty == 1, "length_penalty",
          "only ranks beams; raise num_beams, or remove it");
}

void DecoderHparams::describe(Schema& s) {
  constexpr double most_tokens = 1 << 20;
  s.field("seqlen", seqlen, "The most tokens of a row, with its prefix; 0 decodes no dataset")
      .at_least(0)
      .at_most(most_tokens);
  s.field("min_prefix_len", min_prefix_len, "The shortest prefix that is drawn from a row")
      .at_least(0);
  s.field("eos_id", eos_id,
          "The token that ends a row; -1 is none. Unset: the model's or tokenizer's, or else 2")
      .at_least(-1);
  s.field("max_decode_steps", max_decode_steps, "The most new tokens. Unset or 0: up to seqlen")
      .at_least(0)
      .at_most(most_tokens);
  s.field("in_evaluation", in_evaluation, "Evaluation decodes too, for the metrics of decoding");
  s.mixin(search);
  s.check(!in_evaluation || seqlen > 0, "in_evaluation", "needs a length to decode; set seqlen");
}

}  // namespace composer

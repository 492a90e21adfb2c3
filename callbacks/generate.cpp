#include <composer/callbacks/generate.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include <composer/callbacks/loggers/detail/jsonl_rewind.h>
#include <composer/callbacks/loggers/detail/log_file.h>
#include <composer/callbacks/loggers/detail/log_text.h>
#include <composer/core/state.h>
#include <composer/sequence/language_model.h>
#include <composer/trainer/detail/forward_context.h>

namespace composer {
namespace {

LanguageModel& language_model_of(const State& state) {
  if (auto* model = dynamic_cast<LanguageModel*>(state.model.get())) return *model;
  throw ConfigError(
      "generate needs a model that writes text: language_model, sequence_model or gpt2; remove it");
}

}  // namespace

void GenerateHparams::describe(Schema& s) {
  s.field("prompts", prompts, "The texts to continue, or for sequence_model the sources")
      .required();
  s.field("interval", interval, "How often to generate, and at the end of training too")
      .bare_unit(TimeUnit::epoch)
      .above(0)
      .required();
  s.field("batch_size", batch_size, "The prompts to decode at once. Unset: all").at_least(1);
  s.field("max_new_tokens", max_new_tokens, "Unset: 64, or as many as the model has room for")
      .at_least(1)
      .at_most(1 << 20);
  s.field("eos_token_id", eos_token_id,
          "The token that ends a text; -1 is none. Unset: the model's")
      .at_least(-1);
  s.mixin(search);
}

Generate::Generate(const GenerateHparams& settings, const Context& context)
    : Plugin(settings),
      decoding_{.eos_id = settings.eos_token_id,
                .max_decode_steps = settings.max_new_tokens,
                .search = settings.search},
      file_(context.run_folder.empty() ? "" : context.run_folder / "generations.jsonl") {}

void Generate::on(Event event, State& state) {
  if (event == Event::fit_start) {
    start(state);
  } else if (event == Event::batch_checkpoint || event == Event::epoch_checkpoint ||
             event == Event::iteration_checkpoint) {
    // At these the model has the weights that are evaluated and saved, such as ema's average.
    const Timestamp before = std::exchange(last_look_, state.timestamp);
    if (state.timeline.interval_passed(*hparams().interval, before, last_look_)) sample(state);
  } else if (event == Event::fit_end) {
    sample(state);
  }
}

// What is wrong shows now, and not hours in.
void Generate::start(const State& state) {
  const LanguageModel& model = language_model_of(state);
  try {
    prompts_ = model.prompt_batch(hparams().prompts);
    model.check_decoding(prompts_, decoding_);
    if (hparams().interval->unit == TimeUnit::iteration) {
      state.timeline.resolve(*hparams().interval);
    }
  } catch (const ConfigError& error) {
    throw ConfigError("generate: {}", error.what());
  }
  last_look_ = state.timestamp;
  // A finished run that is launched again has its last samples already.
  sampled_at_batch_ = state.timestamp.batch;
  if (state.process_group->rank() > 0 || file_.empty()) return;
  detail::rewind_jsonl(file_, state.timestamp.batch,
                       /*keep_old=*/state.start != Start::autoresumed);
}

// On every rank, since each may hold only a part of the weights.
void Generate::sample(const State& state) {
  if (std::exchange(sampled_at_batch_, state.timestamp.batch) == state.timestamp.batch) return;
  const int64_t count = prompts_.samples();
  const int64_t size = std::min(hparams().batch_size.value_or(count), count);
  std::vector<std::string> texts;
  for (int64_t begin = 0; begin < count; begin += size) {
    const detail::Autocast autocast(state);
    std::ranges::move(
        language_model_of(state).generate_from(prompts_.slice(begin, begin + size), decoding_),
        std::back_inserter(texts));
  }
  // Rounding may let a rank end first, while another still needs its weights.
  state.process_group->barrier();
  if (state.process_group->rank() == 0) report(state, texts);
}

void Generate::report(const State& state, const std::vector<std::string>& texts) const {
  std::string lines;
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::string prompt = detail::json_string(hparams().prompts[i]);
    const std::string text = detail::json_string(texts[i]);
    state.notice(
        fmt::format("generated at batch {}: {} -> {}", state.timestamp.batch, prompt, text));
    lines += fmt::format("{{\"time/batch\":{},\"prompt\":{},\"generation\":{}}}\n",
                         state.timestamp.batch, prompt, text);
  }
  if (!file_.empty()) detail::LogFile(file_).append(lines);
}

}  // namespace composer

#include <composer/cli/decoded_text.h>

#include <cmath>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/cli/command_line.h>
#include <composer/data/tensor_dataset.h>
#include <composer/sequence/detail/decoding.h>
#include <composer/sequence/language_model.h>
#include <composer/sequence/token_batch.h>

namespace composer::cli {
namespace {

using detail::Ids;
/// It keeps its order, and writes a float with no more digits than that has.
using FloatJson = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool,
                                       int64_t, uint64_t, float>;

const LanguageModel& language_model_of(const TrainerOptions& options, std::string_view fix) {
  if (const auto* model = dynamic_cast<const LanguageModel*>(options.model.get())) return *model;
  throw ConfigError("this model writes no text, as language_model, sequence_model and gpt2 do; {}",
                    fix);
}

/// Empty for prompts, which have none.
std::vector<Ids> target_rows(const Batch& batch) {
  if (!batch.contains("tgt.labels")) return {};
  return detail::real_ids({batch.class_targets("tgt.labels").labels, target_tokens(batch).real});
}

template <class T>
std::span<const T> start_of_row(const at::Tensor& rows, int64_t row, int64_t length) {
  return {rows.const_data_ptr<T>() + (row * rows.stride(0)), static_cast<size_t>(length)};
}

/// One for each row. Without a tokenizer, the texts are null.
std::vector<FloatJson> records_of(const LanguageModel& model, const Batch& batch,
                                  const Outputs& outputs) {
  const auto text = [tokenizer = model.tokenizer()](std::span<const int64_t> ids) {
    return tokenizer ? FloatJson(tokenizer->decode(ids)) : FloatJson();
  };
  const std::vector<Ids> inputs =
      detail::real_ids(model.has_source() ? source_tokens(batch) : target_tokens(batch));
  const std::vector<Ids> targets = model.has_source() ? target_rows(batch) : std::vector<Ids>();
  const at::Tensor all_ids = outputs["output_ids"].cpu();
  const at::Tensor logprobs = outputs["logprobs"].cpu();

  std::vector<FloatJson> records(inputs.size());
  for (int64_t row = 0; row < std::ssize(records); ++row) {
    const auto length = outputs["decode_lengths"][row].item<int64_t>();
    const auto ids = start_of_row<int64_t>(all_ids, row, length);
    FloatJson& record = records[row];
    if (model.has_source()) {
      record = {{"source", text(inputs[row])},
                {"decoded", text(ids)},
                {"target", targets.empty() ? FloatJson() : text(targets[row])}};
    } else {
      const auto prefix_length = outputs["prefix_lengths"][row].item<int64_t>();
      record = {{"prefix", text(std::span(inputs[row]).first(prefix_length))},
                {"decoded", text(ids)},
                {"original", text(inputs[row])},
                {"prefix_length", prefix_length}};
    }
    record["decode_length"] = length;
    record["ids"] = ids;
    record["logprobs"] = start_of_row<float>(logprobs, row, length);
  }
  return records;
}

void write_lines(const std::filesystem::path& output, const std::string& lines) {
  make_room_for(output);
  detail::write_file(output, lines);
}

}  // namespace

void decode_dataset(TrainerOptions options, const std::shared_ptr<Dataset>& data,
                    const std::filesystem::path& output) {
  const LanguageModel& model = language_model_of(options, "give --output NAME.safetensors");
  if (model.decoding().seqlen == 0) {
    throw ConfigError(
        "decoding a dataset needs a length; set the model's decoder.seqlen, or give --prompt");
  }
  const Metrics metrics = model.decoding_metrics();
  std::vector<at::Tensor> tallies(metrics.size());
  std::string lines;
  Trainer trainer(std::move(options));
  trainer.predict(data, [&](const Batch& batch, const Outputs& outputs) {
    for (const FloatJson& record : records_of(model, batch, outputs)) lines += record.dump() + '\n';
    for (size_t i = 0; i < metrics.size(); ++i) {
      const at::Tensor tally = metrics[i]->tally(outputs, batch);
      tallies[i] = tallies[i].defined() ? metrics[i]->merge(tallies[i], tally) : tally;
    }
    return true;
  });

  write_lines(output, lines);
  fmt::print("Wrote the decoded text to {}\n", output.string());
  for (size_t i = 0; i < metrics.size() && tallies[i].defined(); ++i) {
    const auto score = metrics[i]->compute(tallies[i]).item<double>();
    // Sources without targets have no exact_match.
    if (!std::isnan(score)) fmt::print("metrics/predict/{}  {:.6g}\n", metrics[i]->name(), score);
  }
}

void decode_prompts(TrainerOptions options, const Words& prompts,
                    const std::filesystem::path& output) {
  const LanguageModel& model = language_model_of(options, "remove --prompt");
  const auto data = std::make_shared<TensorDataset>(model.prompt_batch(prompts));
  TrainerHparams& hparams = options.hparams;
  if (!hparams.eval_batch_size && !hparams.train_batch_size) hparams.eval_batch_size = data->size();
  std::string lines;
  Trainer trainer(std::move(options));
  trainer.predict(data, [&](const Batch& batch, const Outputs& outputs) {
    for (const FloatJson& record : records_of(model, batch, outputs)) {
      fmt::print("{}\n", record["decoded"].get<std::string>());
      lines += record.dump() + '\n';
    }
    return true;
  });
  if (!output.empty()) write_lines(output, lines);
}

}  // namespace composer::cli

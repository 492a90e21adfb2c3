// Greedy decoding and sampling are beam search with one beam and one candidate. All hypotheses have
// the same length, so a row with a longer prefix is given its next token while the others choose.
#include <composer/sequence/detail/search.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <ranges>
#include <set>
#include <utility>

#include <ATen/ATen.h>

#include <composer/sequence/detail/stepper.h>
#include <composer/sequence/detail/token_choice.h>

namespace composer::detail {
namespace {

struct Hypothesis {
  size_t row = 0;
  Decoded tokens;
  /// The log-probability of the new tokens.
  double score = 0;
};

/// A hypothesis with one token more.
struct Candidate {
  int64_t parent = 0;
  int64_t token = 0;
  float logprob = no_logprob;
  double score = 0;
};

/// What has become of a row's hypotheses that have ended.
struct Outcome {
  Decoded best;
  /// The highest `num_beams`, with the length penalty.
  std::multiset<double> scores;
};

/// The prefixes' own tokens. Their logits decide nothing, so all are computed at the end, at once.
struct GivenTokens {
  /// The state before each token.
  std::vector<at::Tensor> hidden;
  std::vector<int64_t> ids;
  std::vector<std::pair<size_t, int64_t>> rows_and_places;
};

class Search {
 public:
  Search(Stepper& stepper, const std::vector<Prefix>& prefixes, const SearchOptions& options)
      : stepper_(stepper),
        prefixes_(prefixes),
        options_(options),
        beams_(options.hparams.num_beams),
        outcomes_(prefixes.size()) {}

  std::vector<Decoded> run() && {
    at::Tensor hidden = start();
    while (true) {
      const std::vector<int64_t> parents = advance(hidden);
      if (live_.empty()) return finish();
      if (!std::ranges::equal(parents, std::views::iota(int64_t{0}, hidden.size(0)))) {
        stepper_.select(parents);
      }
      hidden = stepper_.feed(last_ids(1)).select(1, 0);
    }
  }

 private:
  /// Reads in one pass as many tokens as every prefix has, and returns the last states.
  at::Tensor start() {
    length_ = std::numeric_limits<int64_t>::max();
    for (const Prefix& prefix : prefixes_) {
      length_ = std::min({length_, std::ssize(prefix.ids), prefix.max_length - 1});
    }
    for (size_t row = 0; row < prefixes_.size(); ++row) {
      const auto first = prefixes_[row].ids.begin();
      live_.push_back({row, {{first, first + length_}, std::vector(length_, no_logprob)}});
    }
    const at::Tensor hidden = stepper_.feed(last_ids(length_));
    for (size_t row = 0; row < prefixes_.size(); ++row) {
      note_given(row, 1, hidden[static_cast<int64_t>(row)].slice(0, 0, -1));
    }
    return hidden.select(1, -1);
  }

  at::Tensor last_ids(int64_t count) const {
    at::Tensor ids = at::empty({std::ssize(live_), count}, at::kLong);
    auto* out = ids.mutable_data_ptr<int64_t>();
    for (const Hypothesis& live : live_)
      out = std::copy_n(live.tokens.ids.end() - count, count, out);
    return ids;
  }

  void note_given(size_t row, int64_t first_place, const at::Tensor& hidden) {
    if (!options_.wants_logprobs) return;
    given_.hidden.push_back(hidden);
    for (int64_t place = first_place; place < first_place + hidden.size(0); ++place) {
      given_.ids.push_back(prefixes_[row].ids[place]);
      given_.rows_and_places.emplace_back(row, place);
    }
  }

  bool is_in_prefix(size_t row) const { return length_ < std::ssize(prefixes_[row].ids); }

  /// Makes the hypotheses one token longer, and returns where each that goes on came from.
  std::vector<int64_t> advance(const at::Tensor& hidden) {
    std::vector<std::vector<Candidate>> candidates(prefixes_.size());
    std::vector<int64_t> choosing;
    for (int64_t i = 0; i < std::ssize(live_); ++i) {
      if (const size_t row = live_[i].row; is_in_prefix(row)) {
        candidates[row].push_back({i, prefixes_[row].ids[length_]});
        note_given(row, length_, hidden.slice(0, i, i + 1).clone());
      } else {
        choosing.push_back(i);
      }
    }
    if (!choosing.empty()) {
      const at::Tensor rows = at::tensor(choosing).to(hidden.device());
      propose(choosing, stepper_.logits(hidden.index_select(0, rows)), candidates);
    }

    std::vector<Hypothesis> next;
    std::vector<int64_t> parents;
    for (size_t row = 0; row < candidates.size(); ++row) {
      for (const Candidate& candidate : sift(row, std::move(candidates[row]))) {
        next.push_back({row, extended(candidate), candidate.score});
        parents.push_back(candidate.parent);
      }
    }
    live_ = std::move(next);
    ++length_;
    return parents;
  }

  at::Tensor choose_tokens(const std::vector<int64_t>& choosing, const at::Tensor& logits) const {
    // Twice as many, so that enough go on even if each beam's best token ends it.
    if (beams_ > 1) return std::get<1>(logits.topk(std::min(2 * beams_, logits.size(1))));
    if (!options_.hparams.do_sample) return likeliest_tokens(logits);
    std::vector<double> uniforms(choosing.size());
    std::ranges::transform(choosing, uniforms.begin(), [&](int64_t i) {
      return RandomStream(prefixes_[live_[i].row].key.with(length_)).uniform();
    });
    return sampled_tokens(logits, options_.hparams, uniforms);
  }

  void propose(const std::vector<int64_t>& choosing, const at::Tensor& logits,
               std::vector<std::vector<Candidate>>& candidates) const {
    const at::Tensor chosen = choose_tokens(choosing, logits);
    const at::Tensor logprobs = options_.wants_logprobs || beams_ > 1
                                    ? logits.log_softmax(1).gather(1, chosen).cpu()
                                    : at::zeros(chosen.sizes(), at::kFloat);
    const at::Tensor tokens = chosen.cpu();
    for (int64_t i = 0; i < std::ssize(choosing); ++i) {
      const Hypothesis& parent = live_[choosing[i]];
      for (int64_t k = 0; k < tokens.size(1); ++k) {
        const float logprob = logprobs.accessor<float, 2>()[i][k];
        // A diverged model's NaN could not be sorted.
        const double score =
            std::fmax(parent.score + logprob, std::numeric_limits<float>::lowest());
        candidates[parent.row].push_back(
            {choosing[i], tokens.accessor<int64_t, 2>()[i][k], logprob, score});
      }
    }
  }

  /// Records a row's candidates that end here, and returns those that go on.
  std::vector<Candidate> sift(size_t row, std::vector<Candidate> candidates) {
    const Prefix& prefix = prefixes_[row];
    const auto new_tokens = std::max<int64_t>(length_ + 1 - std::ssize(prefix.ids), 1);
    const double divisor = std::pow(new_tokens, options_.hparams.length_penalty);
    auto& [best, scores] = outcomes_[row];

    std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
    std::vector<Candidate> going_on;
    for (int64_t rank = 0; rank < std::ssize(candidates) && std::ssize(going_on) < beams_; ++rank) {
      const Candidate& candidate = candidates[rank];
      const bool ends = length_ + 1 == prefix.max_length ||
                        (candidate.token == options_.eos_id && !is_in_prefix(row));
      if (!ends) {
        going_on.push_back(candidate);
      } else if (rank < beams_) {
        const double score = candidate.score / divisor;
        if (scores.empty() || score > *scores.rbegin()) best = extended(candidate);
        scores.insert(score);
        if (std::ssize(scores) > beams_) scores.erase(scores.begin());
      }
    }
    // Hugging Face's rule: the row is done when its best beam would not now be among the kept.
    const bool is_done = std::ssize(scores) == beams_ && !going_on.empty() &&
                         going_on.front().score / divisor <= *scores.begin();
    if (is_done) going_on.clear();
    return going_on;
  }

  Decoded extended(const Candidate& candidate) const {
    Decoded tokens = live_[candidate.parent].tokens;
    tokens.ids.push_back(candidate.token);
    tokens.logprobs.push_back(candidate.logprob);
    return tokens;
  }

  std::vector<Decoded> finish() {
    std::vector<Decoded> rows;
    rows.reserve(outcomes_.size());
    for (Outcome& outcome : outcomes_) rows.push_back(std::move(outcome.best));
    if (given_.ids.empty()) return rows;
    const at::Tensor logprobs = stepper_.logprobs(at::cat(given_.hidden), given_.ids);
    for (int64_t i = 0; i < logprobs.size(0); ++i) {
      const auto [row, place] = given_.rows_and_places[i];
      rows[row].logprobs[place] = logprobs.accessor<float, 1>()[i];
    }
    return rows;
  }

  Stepper& stepper_;
  const std::vector<Prefix>& prefixes_;
  const SearchOptions& options_;
  int64_t beams_;
  /// The stepper's rows, and the tokens that each has.
  std::vector<Hypothesis> live_;
  int64_t length_ = 0;
  std::vector<Outcome> outcomes_;
  GivenTokens given_;
};

}  // namespace

std::vector<Decoded> search(nn::Transformer& decoder, nn::Memory memory,
                            const std::vector<Prefix>& prefixes, const SearchOptions& options) {
  int64_t capacity = 0;
  for (const Prefix& prefix : prefixes) capacity = std::max(capacity, prefix.max_length);
  if (capacity > 1) {
    Stepper stepper(decoder, std::move(memory), capacity, options.hparams.use_cache);
    return Search(stepper, prefixes, options).run();
  }
  std::vector<Decoded> rows;
  rows.reserve(prefixes.size());
  for (const Prefix& prefix : prefixes) rows.push_back({{prefix.ids.front()}, {no_logprob}});
  return rows;
}

}  // namespace composer::detail

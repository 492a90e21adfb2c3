// Greedy decoding and sampling are beam search with one beam and one candidate.
#include <composer/sequence/detail/search.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <set>
#include <utility>

#include <ATen/ATen.h>

#include <composer/sequence/detail/stepper.h>
#include <composer/sequence/detail/token_choice.h>

namespace composer::detail {
namespace {

struct Hypothesis {
  size_t row = 0;
  /// Its row in the stepper.
  int64_t place = 0;
  Decoded tokens;
  /// The log-probability of the new tokens.
  double score = 0;
};

/// A hypothesis with one token more.
struct Candidate {
  const Hypothesis* parent = nullptr;
  int64_t token = 0;
  float logprob = no_logprob;
  double score = 0;

  Decoded tokens() const {
    Decoded all = parent->tokens;
    all.ids.push_back(token);
    all.logprobs.push_back(logprob);
    return all;
  }
};

int64_t longest_of(const std::vector<Prefix>& prefixes) {
  int64_t longest = 0;
  for (const Prefix& prefix : prefixes) longest = std::max(longest, std::ssize(prefix.ids));
  return longest;
}

Stepper stepper_for(nn::Transformer& decoder, nn::Memory memory,
                    const std::vector<Prefix>& prefixes, bool use_cache) {
  const int64_t longest = longest_of(prefixes);
  std::vector<int64_t> gaps;
  int64_t capacity = 0;
  for (const Prefix& prefix : prefixes) {
    gaps.push_back(longest - std::ssize(prefix.ids));
    capacity = std::max(capacity, gaps.back() + prefix.max_length);
  }
  return {decoder, std::move(memory), gaps, capacity, use_cache};
}

class Search {
 public:
  Search(Stepper stepper, const std::vector<Prefix>& prefixes, const SearchOptions& options)
      : stepper_(std::move(stepper)),
        prefixes_(prefixes),
        options_(options),
        beams_(options.hparams.num_beams),
        kept_scores_(prefixes.size()) {}

  std::vector<Decoded> run() && {
    at::Tensor hidden = read_prefixes();
    for (size_t row = 0; row < prefixes_.size(); ++row) {
      if (std::ssize(prefixes_[row].ids) == prefixes_[row].max_length) continue;
      live_.push_back({row, static_cast<int64_t>(row), best_[row]});
    }
    while (!live_.empty()) {
      const int64_t places = hidden.size(0);
      advance(stepper_.logits(hidden));
      if (!live_.empty()) hidden = feed_last_tokens(places);
    }
    return std::move(best_);
  }

 private:
  /// In one pass. Returns each row's last state.
  at::Tensor read_prefixes() {
    const int64_t longest = longest_of(prefixes_);
    const at::Tensor ids = at::zeros({std::ssize(prefixes_), longest}, at::kLong);
    auto* row_end = ids.mutable_data_ptr<int64_t>();
    for (const Prefix& prefix : prefixes_) {
      row_end += longest;
      std::ranges::copy_backward(prefix.ids, row_end);
      best_.push_back({prefix.ids, std::vector(prefix.ids.size(), no_logprob)});
    }
    const at::Tensor hidden = stepper_.feed(ids);
    if (options_.wants_logprobs && longest > 1) score_prefixes(hidden);
    return hidden.select(1, -1);
  }

  void score_prefixes(const at::Tensor& hidden) {
    std::vector<at::Tensor> states;
    std::vector<int64_t> followers;
    for (int64_t row = 0; row < std::ssize(best_); ++row) {
      const std::vector<int64_t>& ids = best_[row].ids;
      states.push_back(hidden[row].slice(0, -std::ssize(ids), -1));
      followers.insert(followers.end(), ids.begin() + 1, ids.end());
    }
    const at::Tensor all = stepper_.logprobs(at::cat(states), followers);
    const auto* next = all.const_data_ptr<float>();
    for (auto& [ids, logprobs] : best_) {
      next = std::ranges::copy_n(next, std::ssize(ids) - 1, logprobs.begin() + 1).in;
    }
  }

  /// Gives each hypothesis a row of its own, out of the stepper's `places`, and returns its state.
  at::Tensor feed_last_tokens(int64_t places) {
    std::vector<int64_t> sources;
    std::vector<int64_t> ids;
    bool moves = std::ssize(live_) != places;
    for (int64_t i = 0; i < std::ssize(live_); ++i) {
      sources.push_back(std::exchange(live_[i].place, i));
      ids.push_back(live_[i].tokens.ids.back());
      moves = moves || sources.back() != i;
    }
    if (moves) stepper_.select(sources);
    return stepper_.feed(at::tensor(ids).unsqueeze(1)).select(1, 0);
  }

  /// Makes the hypotheses one token longer, and keeps those that go on.
  void advance(const at::Tensor& logits) {
    ++new_tokens_;
    std::vector<std::vector<Candidate>> candidates = propose(logits);
    std::vector<Hypothesis> next;
    for (size_t row = 0; row < candidates.size(); ++row) {
      for (const Candidate& candidate : sift(row, std::move(candidates[row]))) {
        next.push_back({row, candidate.parent->place, candidate.tokens(), candidate.score});
      }
    }
    live_ = std::move(next);
  }

  at::Tensor choose_tokens(const at::Tensor& logits) const {
    // Twice as many, so that enough go on even if each beam's best token ends it.
    if (beams_ > 1) return std::get<1>(logits.topk(std::min(2 * beams_, logits.size(1))));
    if (!options_.hparams.do_sample) return likeliest_tokens(logits);
    std::vector<double> uniforms(logits.size(0));
    for (const Hypothesis& live : live_) {
      uniforms[live.place] = RandomStream(prefixes_[live.row].key.with(new_tokens_)).uniform();
    }
    return sampled_tokens(logits, options_.hparams, uniforms);
  }

  /// For each row.
  std::vector<std::vector<Candidate>> propose(const at::Tensor& logits) const {
    const at::Tensor chosen = choose_tokens(logits);
    const at::Tensor logprobs = options_.wants_logprobs || beams_ > 1
                                    ? logits.log_softmax(1).gather(1, chosen).cpu()
                                    : at::zeros(chosen.sizes(), at::kFloat);
    const at::Tensor tokens = chosen.cpu();
    std::vector<std::vector<Candidate>> candidates(prefixes_.size());
    for (const Hypothesis& parent : live_) {
      for (int64_t k = 0; k < tokens.size(1); ++k) {
        const float logprob = logprobs.accessor<float, 2>()[parent.place][k];
        // A diverged model's NaN could not be sorted.
        const double score =
            std::fmax(parent.score + logprob, std::numeric_limits<float>::lowest());
        candidates[parent.row].push_back(
            {&parent, tokens.accessor<int64_t, 2>()[parent.place][k], logprob, score});
      }
    }
    return candidates;
  }

  /// Records a row's candidates that end here, and returns those that go on.
  std::vector<Candidate> sift(size_t row, std::vector<Candidate> candidates) {
    const bool is_full = std::ssize(prefixes_[row].ids) + new_tokens_ == prefixes_[row].max_length;
    const double divisor = std::pow(new_tokens_, options_.hparams.length_penalty);
    std::multiset<double>& scores = kept_scores_[row];

    std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
    std::vector<Candidate> going_on;
    for (int64_t rank = 0; rank < std::ssize(candidates) && std::ssize(going_on) < beams_; ++rank) {
      const Candidate& candidate = candidates[rank];
      if (!is_full && candidate.token != options_.eos_id) {
        going_on.push_back(candidate);
      } else if (rank < beams_) {
        const double score = candidate.score / divisor;
        if (scores.empty() || score > *scores.rbegin()) best_[row] = candidate.tokens();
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

  Stepper stepper_;
  const std::vector<Prefix>& prefixes_;
  const SearchOptions& options_;
  int64_t beams_;
  std::vector<Hypothesis> live_;
  /// Of each live hypothesis.
  int64_t new_tokens_ = 0;
  /// For each row, of the hypotheses that have ended: the best, or till then the prefix, and the
  /// highest `num_beams` scores, with the length penalty.
  std::vector<Decoded> best_;
  std::vector<std::multiset<double>> kept_scores_;
};

}  // namespace

std::vector<Decoded> search(nn::Transformer& decoder, nn::Memory memory,
                            const std::vector<Prefix>& prefixes, const SearchOptions& options) {
  Stepper stepper = stepper_for(decoder, std::move(memory), prefixes, options.hparams.use_cache);
  return Search(std::move(stepper), prefixes, options).run();
}

}  // namespace composer::detail

#include <composer/datasets/holdout.h>

#include <composer/base/error.h>
#include <composer/base/random.h>
#include <composer/hparams/schema.h>

namespace composer {

void Holdout::describe(Schema& s) {
  s.field("holdout", holdout, "How many training samples to set aside; always the same ones")
      .at_least(0);
  s.field("use_holdout", use_holdout,
          "Serve only the samples set aside, without augmentation, or else only the others");
  s.check(!use_holdout || holdout > 0, "use_holdout",
          "needs holdout, with the count that the training set has");
}

void Holdout::check_split(Schema& s, bool is_train) const {
  s.check(is_train || holdout == 0, "holdout",
          "takes its samples from the training split; set is_train to true");
}

int64_t Holdout::size_of(int64_t total) const {
  if (holdout >= total) {
    throw ConfigError("holdout is {}, but the dataset has only {} samples; lower it", holdout,
                      total);
  }
  return use_holdout ? holdout : total - holdout;
}

std::vector<bool> Holdout::held_out(int64_t total) const {
  // At random, since files may be sorted by class.
  const Permutation order(total, RandomKey().with("holdout"));
  std::vector<bool> held(total);
  for (int64_t i = 0; i < holdout; ++i) held[order[i]] = true;
  return held;
}

}  // namespace composer

#include <composer/embedding/table_optimizer.h>

#include <composer/embedding/detail/count_set.h>

namespace composer {
namespace {

void describe_lr(Schema& s, std::optional<double>& lr) {
  s.field("lr", lr, "The learning rate, unless `learning_rate` is given").at_least(0);
}

void describe_eps(Schema& s, double& eps) {
  s.field("eps", eps, "Added to the root of the second moment").at_least(0);
}

std::optional<double> rule_lr(const TableOptimizer& optimizer) {
  const auto& [sgd, adagrad, rowwise_adagrad, adam, partial_rowwise_adam, schedule] = optimizer;
  if (sgd) return sgd->lr;
  if (adagrad) return adagrad->lr;
  if (rowwise_adagrad) return rowwise_adagrad->lr;
  if (adam) return adam->lr;
  return partial_rowwise_adam ? partial_rowwise_adam->lr : std::nullopt;
}

}  // namespace

void TableSgd::describe(Schema& s) {
  describe_lr(s, lr);
  s.field("momentum", momentum, "Must be 0");
  s.check(momentum == 0, "momentum", "must be 0: a table's SGD keeps no state; use adam for that");
}

void TableAdagrad::describe(Schema& s) {
  describe_lr(s, lr);
  describe_eps(s, eps);
}

void TableAdam::describe(Schema& s) {
  describe_lr(s, lr);
  s.field("betas", betas, "Decay of the two moments").at_least(0).below(1);
  describe_eps(s, eps);
}

void TableOptimizer::describe(Schema& s) {
  s.field("sgd", sgd, "Keeps no state");
  s.field("adagrad", adagrad, "Keeps a float for each weight");
  s.field("rowwise_adagrad", rowwise_adagrad, "Keeps a float for each row");
  s.field("adam", adam, "Keeps two floats for each weight");
  s.field("partial_rowwise_adam", partial_rowwise_adam,
          "Keeps a float for each weight, and one for each row");
  s.field("learning_rate", learning_rate, "A schedule, in place of the rule's lr");
  const int rules = detail::count_set(sgd, adagrad, rowwise_adagrad, adam, partial_rowwise_adam);
  s.check(rules == 1, "sgd",
          "give exactly one of sgd, adagrad, rowwise_adagrad, adam and partial_rowwise_adam");
  s.check(rules != 1 || learning_rate || rule_lr(*this), "learning_rate",
          "is missing; give it, or the rule's lr");
}

RowOptimizer TableOptimizer::rule() const {
  if (adagrad) return {RowRule::adagrad, adagrad->eps};
  if (rowwise_adagrad) return {RowRule::rowwise_adagrad, rowwise_adagrad->eps};
  if (adam) return {RowRule::adam, adam->eps, adam->betas};
  if (partial_rowwise_adam) {
    return {RowRule::partial_rowwise_adam, partial_rowwise_adam->eps, partial_rowwise_adam->betas};
  }
  return {RowRule::sgd};
}

double TableOptimizer::lr(int64_t step) const {
  return learning_rate ? learning_rate->at(step) : rule_lr(*this).value();
}

}  // namespace composer

#include <composer/embedding/learning_rate.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include <composer/embedding/detail/count_set.h>

namespace composer {

void RampToConstant::describe(Schema& s) {
  s.field("learning_rate", learning_rate, "The rate at the end of the ramp").required().at_least(0);
  s.field("num_ramp_steps", num_ramp_steps, "Batches in which it rises from 0")
      .required()
      .at_least(1);
}

double RampToConstant::at(int64_t step) const {
  return learning_rate *
         std::min(1.0, static_cast<double>(step) / static_cast<double>(num_ramp_steps));
}

void RampToCosine::describe(Schema& s) {
  s.mixin(ramp);
  s.field("final_learning_rate", final_learning_rate, "The rate at the end of the decay")
      .required()
      .at_least(0);
  s.field("final_num_steps", final_num_steps, "The batch at which the decay ends").required();
  s.check(final_num_steps > ramp.num_ramp_steps, "final_num_steps",
          "must be above num_ramp_steps, since it counts the ramp too");
}

double RampToCosine::at(int64_t step) const {
  if (step < ramp.num_ramp_steps) return ramp.at(step);
  const double done = static_cast<double>(std::min(step, final_num_steps) - ramp.num_ramp_steps) /
                      static_cast<double>(final_num_steps - ramp.num_ramp_steps);
  return std::lerp(final_learning_rate, ramp.learning_rate,
                   (1 + std::cos(std::numbers::pi * done)) / 2);
}

void PiecewiseConstant::describe(Schema& s) {
  auto& boundaries = learning_rate_boundaries;
  s.field("learning_rate_boundaries", boundaries, "The batches at which the next rate begins")
      .at_least(0);
  s.field("learning_rate_values", learning_rate_values, "The rates, in turn")
      .required()
      .at_least(0);
  s.check(std::ranges::adjacent_find(boundaries, std::greater_equal()) == boundaries.end(),
          "learning_rate_boundaries", "must ascend");
  s.check(learning_rate_values.size() == boundaries.size() + 1, "learning_rate_values",
          "needs one more rate than there are boundaries");
}

double PiecewiseConstant::at(int64_t step) const {
  const auto next = std::ranges::upper_bound(learning_rate_boundaries, step);
  return learning_rate_values.at(next - learning_rate_boundaries.begin());
}

void LearningRate::describe(Schema& s) {
  s.field("constant", constant, "One rate throughout").at_least(0);
  s.field("linear_ramp_to_constant", linear_ramp_to_constant, "Rises from 0, then stays");
  s.field("linear_ramp_to_cosine", linear_ramp_to_cosine, "Rises from 0, then decays");
  s.field("piecewise_constant", piecewise_constant, "Changes at given batches");
  s.check(detail::count_set(constant, linear_ramp_to_constant, linear_ramp_to_cosine,
                            piecewise_constant) == 1,
          "constant",
          "give exactly one of constant, linear_ramp_to_constant, linear_ramp_to_cosine and "
          "piecewise_constant");
}

double LearningRate::at(int64_t step) const {
  if (linear_ramp_to_constant) return linear_ramp_to_constant->at(step);
  if (linear_ramp_to_cosine) return linear_ramp_to_cosine->at(step);
  if (piecewise_constant) return piecewise_constant->at(step);
  return constant.value();
}

}  // namespace composer

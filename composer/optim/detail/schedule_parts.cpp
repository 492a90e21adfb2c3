#include <composer/optim/detail/schedule_parts.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace composer::detail {
namespace {

constexpr std::string_view no_wall_time =
    "a schedule cannot follow wall time; use ep, ba, sp, tok, iter or dur";

bool is_wall_time(Time time) { return time.unit == TimeUnit::second; }

}  // namespace

Field describe_time(Schema& s, std::string_view key, Time& time, std::string_view help) {
  const Field field = s.field(key, time, help);
  s.check(!is_wall_time(time), key, no_wall_time);
  return field;
}

Field describe_time(Schema& s, std::string_view key, std::optional<Time>& time,
                    std::string_view help) {
  const Field field = s.field(key, time, help).required();
  s.check(!time || !is_wall_time(*time), key, no_wall_time);
  return field;
}

void describe_milestones(Schema& s, std::vector<Time>& milestones, double& gamma) {
  s.field("milestones", milestones, "The times at which the rate changes").required().at_least(0);
  s.check(std::ranges::none_of(milestones, is_wall_time), "milestones", no_wall_time);
  s.field("gamma", gamma, "The factor at each milestone").at_least(0);
}

void describe_decay_end(Schema& s, Time& t_max, double& alpha_f) {
  describe_time(s, "t_max", t_max, "When the decay ends, counted from the start of training")
      .at_least(0);
  s.field("alpha_f", alpha_f, "The multiplier from t_max on").at_least(0);
}

double milestone_factor(const std::vector<Time>& milestones, double gamma, const Timestamp& now,
                        const Timeline& timeline) {
  const auto is_reached = [&](Time milestone) {
    const Time time = timeline.resolve_scaled(milestone);
    return now.in(time.unit) >= time.value;
  };
  return std::pow(gamma, std::ranges::count_if(milestones, is_reached));
}

double cosine_curve(double progress, double end) {
  return std::lerp(end, 1.0, (1 + std::cos(std::numbers::pi * progress)) / 2);
}

double polynomial_curve(double progress, double power, double end) {
  return std::lerp(end, 1.0, std::pow(1 - progress, power));
}

}  // namespace composer::detail

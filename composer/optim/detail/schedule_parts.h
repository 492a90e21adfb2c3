// The fields and curves that schedules share with their warmup forms.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <composer/base/time.h>
#include <composer/base/timeline.h>
#include <composer/hparams/schema.h>

namespace composer::detail {

/// Declares a time of a schedule, which is never wall time. The optional one is required.
Field describe_time(Schema& s, std::string_view key, Time& time, std::string_view help);
Field describe_time(Schema& s, std::string_view key, std::optional<Time>& time,
                    std::string_view help);

void describe_milestones(Schema& s, std::vector<Time>& milestones, double& gamma);
/// Where a decay ends, and at which multiplier.
void describe_decay_end(Schema& s, Time& t_max, double& alpha_f);

/// gamma to the power of the number of milestones reached.
double milestone_factor(const std::vector<Time>& milestones, double gamma, const Timestamp& now,
                        const Timeline& timeline);

/// From 1 to `end`, as `progress` goes from 0 to 1.
double cosine_curve(double progress, double end);
double polynomial_curve(double progress, double power, double end);

}  // namespace composer::detail

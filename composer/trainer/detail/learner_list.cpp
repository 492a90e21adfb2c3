#include <composer/trainer/detail/learner_list.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <utility>

#include <composer/base/error.h>
#include <composer/core/detail/parameter_groups.h>

namespace composer::detail {
namespace {

using Entries = std::vector<LearnerHparams>;

Entries named(Entries learners) {
  for (size_t i = 0; i < learners.size(); ++i) learners[i].name = learner_name(learners[i].name, i);
  return learners;
}

void check_together(const Entries& learners) {
  for (size_t i = 0; i < learners.size(); ++i) {
    const LearnerHparams& learner = learners[i];
    const auto earlier = std::span(learners).first(i);
    if (!learner.auxiliary_to.empty() && learner.parameters.empty()) {
      throw ConfigError("'{}' is auxiliary; give it the parameters that it takes from '{}'",
                        learner.name, learner.auxiliary_to);
    }
    for (const LearnerHparams& other : earlier) {
      if (other.name == learner.name) {
        throw ConfigError("two are named '{}'; give each its own name", learner.name);
      }
      if (other.parameters.empty() && learner.parameters.empty()) {
        throw ConfigError("'{}' and '{}' would both train the rest; give one of them parameters",
                          other.name, learner.name);
      }
    }
    if (learner.auxiliary_to.empty()) continue;
    const auto main = std::ranges::find(earlier, learner.auxiliary_to, &LearnerHparams::name);
    if (main == earlier.end() || !main->auxiliary_to.empty()) {
      throw ConfigError(
          "'{}' is auxiliary to '{}'; name an earlier learner that is not auxiliary itself",
          learner.name, learner.auxiliary_to);
    }
  }
}

/// The one whose patterns fit, of those auxiliary to `main`, or of the main ones if that is empty.
const LearnerHparams* claimant(std::span<const std::string> names, const Entries& learners,
                               std::string_view main) {
  const LearnerHparams* found = nullptr;
  const auto fits = [&](const std::string& pattern) { return matches_any(pattern, names); };
  for (const LearnerHparams& learner : learners) {
    if (learner.auxiliary_to != main || std::ranges::none_of(learner.parameters, fits)) continue;
    if (found != nullptr) {
      throw ConfigError("the learners '{}' and '{}' both claim '{}'; narrow their parameters",
                        found->name, learner.name, names.front());
    }
    found = &learner;
  }
  return found;
}

/// Null if no learner trains the parameter. An auxiliary one takes only from its main learner.
const LearnerHparams* owner_of(std::span<const std::string> names, const Entries& learners) {
  const LearnerHparams* main = claimant(names, learners, /*main=*/"");
  if (main == nullptr) {
    const auto of_the_rest =
        std::ranges::find_if(learners, [](const auto& it) { return it.parameters.empty(); });
    if (of_the_rest == learners.end()) return nullptr;
    main = &*of_the_rest;
  }
  const LearnerHparams* auxiliary = claimant(names, learners, main->name);
  return auxiliary != nullptr ? auxiliary : main;
}

struct LearnerList {
  Entries learners;

  void describe(Schema& s) { describe_learners(s, learners); }
};

}  // namespace

bool is_identifier(std::string_view text) {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) == 0 &&
         std::ranges::all_of(text, is_allowed);
}

std::string learner_name(const std::string& name, size_t position) {
  return name.empty() ? fmt::format("learner_{}", position) : name;
}

void describe_learner_name(Schema& s, std::string& name) {
  s.field("name", name, "Names it in logged values and in flags. Empty: learner_<position>");
  s.check(name.empty() || is_identifier(name), "name",
          "must be an identifier: a-z, A-Z, 0-9 and _, with no digit first");
}

void describe_learners(Schema& s, Entries& learners) {
  s.field("learners", learners,
          "One or several optimizers, each with its parameters, loss, schedule and clipping, in "
          "place of optimizers and schedulers")
      .keyed_by("name");
  s.check("learners", [&] { check_together(named(learners)); });
}

Entries settled(Entries learners) {
  return named(validated(LearnerList{std::move(learners)}).learners);
}

bool has_schedulers(std::span<const LearnerHparams> learners) {
  return std::ranges::any_of(learners, [](const auto& it) { return !it.schedulers.empty(); });
}

std::vector<Learner> make_learners(std::span<const LearnerHparams> learners,
                                   const Optimizer::Context& context) {
  const auto all = std::make_shared<const Entries>(learners.begin(), learners.end());
  std::vector<Learner> made;
  made.reserve(all->size());
  for (const LearnerHparams& own : *all) {
    std::vector<std::shared_ptr<Scheduler>> schedulers(own.schedulers.size());
    std::ranges::transform(own.schedulers, schedulers.begin(),
                           [](const auto& choice) { return choice.build(); });
    const auto trains = [all, &own](std::span<const std::string> names) {
      return owner_of(names, *all) == &own;
    };
    made.emplace_back(own.optimizer.build(context), std::move(schedulers),
                      LearnerRole{own.name, own.loss_name, trains});
  }
  return made;
}

}  // namespace composer::detail

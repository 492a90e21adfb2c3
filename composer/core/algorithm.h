#pragma once

#include <string_view>

#include <composer/base/export.h>
#include <composer/core/event.h>
#include <composer/core/stateful.h>
#include <composer/hparams/plugin.h>

namespace composer {

struct State;

/// Changes how the model is trained, by changing the State at events.
class COMPOSER_API Algorithm : public Stateful {
 public:
  static constexpr std::string_view kind = "algorithm";
  using Context = NoContext;

  virtual std::string_view name() const = 0;

  /// Whether to apply at this event. All algorithms are asked before any applies.
  virtual bool match(Event event, const State& state) const = 0;
  virtual void apply(Event event, State& state) = 0;

  /// A higher priority applies earlier; equal ones keep their listed order. An `after_` event
  /// unwinds its `before_` event in reverse.
  virtual int priority() const { return 0; }
};

}  // namespace composer

// A component as another release would have built it.
#include <composer/base/component.h>

extern "C" COMPOSER_API const composer::Component* composer_component() {
  static const composer::Component component{"0.0.1", nullptr};
  return &component;
}

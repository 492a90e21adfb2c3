#include <algorithm>
#include <memory>
#include <vector>

#include <composer/data/detail/rotation.h>

#include <tests/support/test.h>

namespace composer::test::rotation_test {

using detail::Rotation;

namespace {

/// It reads one buffer after another, but only when the host waits or a test moves it on.
struct SlowDevice {
  std::vector<std::weak_ptr<int>> queue;
  size_t finished = 0;
  int waits = 0;

  void work_until(size_t count) {
    for (; finished < count; ++finished) CHECK(!queue[finished].expired());
  }
};

struct Mark {
  explicit Mark(SlowDevice* own) : device(own) {}
  bool query() const { return device->finished >= count; }
  void synchronize() const {
    ++device->waits;
    device->work_until(count);
  }

  SlowDevice* device;
  size_t count = 0;
};

using Ring = Rotation<std::shared_ptr<int>, Mark>;

void send(Ring& ring, SlowDevice& device) {
  const auto buffer = std::make_shared<int>();
  Mark& mark = ring.keep(buffer);
  device.queue.push_back(buffer);
  mark.count = device.queue.size();
}

}  // namespace

TEST_CASE("the host is never more buffers ahead than the ring has, and frees none that is unread") {
  SlowDevice device;
  {
    Ring ring(3, &device);
    for (int sent = 1; sent <= 10; ++sent) {
      send(ring, device);
      CHECK(device.waits == std::max(sent - 3, 0));
      CHECK(device.queue.size() - device.finished == std::min(sent, 3));
      if (sent > 3) CHECK(device.queue[sent - 4].expired());
    }
  }
  CHECK(device.finished == 10);
}

TEST_CASE("the host does not wait for a device that keeps up") {
  SlowDevice device;
  Ring ring(2, &device);
  for (size_t sent = 1; sent <= 10; ++sent) {
    send(ring, device);
    device.work_until(sent - 1);
  }
  CHECK(device.waits == 0);
}

}  // namespace composer::test::rotation_test

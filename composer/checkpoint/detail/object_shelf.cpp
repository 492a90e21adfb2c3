// An object store cannot rename. A checkpoint is written in place, and exists once its manifest
// does.
#include <utility>

#include <composer/base/detail/store.h>
#include <composer/checkpoint/detail/claim.h>
#include <composer/checkpoint/detail/layout.h>
#include <composer/checkpoint/detail/shelf.h>

namespace composer::detail {
namespace {

class ObjectShelf : public Shelf {
 public:
  explicit ObjectShelf(std::string url)
      : url_(std::move(url)), store_(store_for(url_)), claim_(url_) {}

  std::vector<std::string> names() override { return store_->list(url_); }

  std::string begin(const std::string& name) override {
    remove(name);
    return join_location(url_, name);
  }
  void commit(const std::string& /*name*/) override { claim_.check(); }
  void abandon(const std::string& name) override { remove(name); }

  void remove(const std::string& name) override {
    claim_.check();
    const std::string folder = join_location(url_, name);
    // Without its manifest, a folder is no checkpoint.
    store_->remove(join_location(folder, manifest_file));
    for (const std::string& file : store_->list(folder)) {
      if (is_checkpoint_file(file)) store_->remove(join_location(folder, file));
    }
  }

  // Only a copy of every byte could move it.
  void set_aside(const std::string& /*name*/) override {}

  std::optional<std::string> target(const std::string& pointer) override {
    const auto file = pointer.empty() ? nullptr : store_->open(join_location(url_, pointer), {});
    return file ? read_pointer(*file) : std::nullopt;
  }

  void point(const std::string& pointer, const std::string& name) override {
    const auto file = store_->create(join_location(url_, pointer));
    file->write(pointer_text(name));
    file->finish();
  }

 private:
  std::string url_;
  std::shared_ptr<Store> store_;
  Claim claim_;
};

}  // namespace

std::unique_ptr<Shelf> open_object_shelf(const std::string& url) {
  return std::make_unique<ObjectShelf>(url);
}

}  // namespace composer::detail

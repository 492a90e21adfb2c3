// The component for s3:// and gs://, through Arrow's filesystems.
#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include <arrow/filesystem/filesystem.h>
#include <arrow/util/config.h>
#include <arrow/util/uri.h>

#include <composer/base/detail/component.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/stores/object/connect.h>
#include <composer/stores/object/object_files.h>
#include <composer/stores/object/request.h>

namespace composer::detail {
namespace {

using arrow::fs::FileType;

/// What differs between Arrow's filesystems.
struct Service {
  Connection (*connect)(const std::string& bucket_url);
  bool can_abort;
  /// Whether a listing shows a folder that no object marks.
  bool lists_implied_folders;
};

/// One request about one object or folder.
struct Target : Request {
  Service service;
  arrow::fs::FileSystem* client;
  std::string bucket;
  /// `BUCKET/KEY`
  std::string path;

  arrow::fs::FileInfo info() const {
    arrow::fs::FileInfo found = value_of(client->GetFileInfo(path));
    if (found.type() == FileType::NotFound) check_bucket();
    return found;
  }

  /// A mistyped bucket must not pass for an empty one. Credentials may not be allowed to ask.
  void check_bucket() const {
    const auto found = client->GetFileInfo(bucket);
    if (found.ok() && found->type() == FileType::NotFound) {
      fail(fmt::format("there is no bucket '{}'; create it, or check its name", bucket));
    }
  }

  arrow::Result<arrow::fs::FileInfoVector> entries_of(const std::string& folder) const {
    arrow::fs::FileSelector selector;
    selector.base_dir = folder;
    selector.recursive = !service.lists_implied_folders;
    selector.allow_not_found = true;
    return client->GetFileInfo(selector);
  }
};

class ObjectStore : public Store {
 public:
  explicit ObjectStore(Service service) : service_(service) {}

  std::unique_ptr<Input> open(const std::string& url, const Progress& progress) override {
    const Target target = locate("read", url);
    const arrow::fs::FileInfo info = target.info();
    if (!info.IsFile()) return nullptr;
    return object_input(target.location, info.size(),
                        target.value_of(target.client->OpenInputFile(info)), progress);
  }

  std::unique_ptr<Output> create(const std::string& url) override {
    const Target target = locate("write", url);
    return object_output(target.location,
                         target.value_of(target.client->OpenOutputStream(target.path)),
                         service_.can_abort);
  }

  std::vector<std::string> list(const std::string& url) override {
    const Target target = locate("list", url);
    const auto entries = target.value_of(target.entries_of(target.path));
    if (entries.empty()) target.check_bucket();
    std::set<std::string> names;
    for (const arrow::fs::FileInfo& entry : entries) {
      const std::string inside = entry.path().substr(target.path.size() + 1);
      names.insert(inside.substr(0, inside.find('/')));
    }
    return {names.begin(), names.end()};
  }

  void remove(const std::string& url) override {
    const Target target = locate("remove", url);
    const arrow::fs::FileInfo info = target.info();
    if (!info.IsFile()) return;
    target.check(target.client->DeleteFile(target.path));
    // Arrow leaves an object that marks the folder, and those of old checkpoints would pile up.
    const std::string folder = info.dir_name();
    if (folder == target.bucket) return;
    if (const auto rest = target.entries_of(folder); rest.ok() && rest->empty()) {
      std::ignore = target.client->DeleteDir(folder);
    }
  }

 private:
  /// A key is taken as it is written, with no percent-decoding, as the services' own tools do.
  Target locate(std::string_view action, std::string_view url) {
    const Request request{action, display_location(url)};
    const std::string_view query = url.substr(std::min(url.find('?'), url.size()));
    const size_t scheme_size = url.find("://") + 3;
    const std::string_view rest = url.substr(scheme_size, url.size() - query.size() - scheme_size);
    const std::string bucket_url = fmt::format("{}{}{}", to_lower(url.substr(0, scheme_size)),
                                               rest.substr(0, rest.find('/')), query);
    const std::string path = request.location.substr(scheme_size);
    const std::string bucket = path.substr(0, path.find('/'));
    // Arrow's own message would show the whole URL.
    if (bucket.empty() || !arrow::util::Uri::FromString(bucket_url).ok()) {
      request.fail("write it as SCHEME://BUCKET/KEY, and percent-encode any query");
    }
    const std::scoped_lock lock(mutex_);
    auto& client = clients_[bucket_url];
    if (!client) client = request.value_of(service_.connect(bucket_url));
    return {request, service_, client.get(), bucket, path};
  }

  Service service_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<arrow::fs::FileSystem>> clients_;
};

void add_object_stores([[maybe_unused]] Extensions& extensions) {
#ifdef ARROW_S3
  extensions.stores["s3"] = std::make_shared<ObjectStore>(
      Service{.connect = connect_to_s3, .can_abort = true, .lists_implied_folders = true});
#endif
#ifdef ARROW_GCS
  extensions.stores["gs"] = std::make_shared<ObjectStore>(
      Service{.connect = connect_to_gcs, .can_abort = false, .lists_implied_folders = false});
#endif
}

}  // namespace
}  // namespace composer::detail

COMPOSER_COMPONENT(composer::detail::add_object_stores)

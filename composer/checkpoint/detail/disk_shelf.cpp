// A checkpoint is written, and later taken apart, under a hidden name. Under its own it is always
// whole. Whatever a killed run left hidden, the next one clears away.
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/error.h>
#include <composer/checkpoint/detail/claim.h>
#include <composer/checkpoint/detail/layout.h>
#include <composer/checkpoint/detail/shelf.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unfinished = ".composer-draft";
/// A whole checkpoint, for the instant in which another of its name takes its place.
constexpr std::string_view replaced = ".composer-replaced";
constexpr std::string_view damaged_suffix = ".damaged";

fs::file_type type_of(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type();
}

bool is_there(const fs::path& path) { return type_of(path) != fs::file_type::not_found; }

void move(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) {
    throw DataError("cannot rename {} to {}: {}", from.string(), to.string(), system_reason());
  }
}

void move_to_free_name(const fs::path& from, const fs::path& name) {
  move(from, is_there(name) ? free_name(name) : name);
}

std::string created(const std::string& folder) {
  create_folder(folder);
  sync_folder(fs::path(folder) / "..");
  return folder;
}

class DiskShelf : public Shelf {
 public:
  explicit DiskShelf(const std::string& path)
      : folder_(path), store_(store_for(path)), claim_(created(path)) {
    for (const std::string_view role : {replaced, unfinished}) {
      for (const std::string& entry : store_->list(folder_)) {
        if (!entry.starts_with('.') || !std::string_view(entry).substr(1).ends_with(role)) continue;
        const std::string name = entry.substr(1, entry.size() - 1 - role.size());
        if (role == replaced && !is_there(folder_ / name)) move(folder_ / entry, folder_ / name);
        discard(name, role);
      }
    }
  }

  std::vector<std::string> names() override {
    std::vector<std::string> found = store_->list(folder_);
    std::erase_if(found, [&](const std::string& name) {
      // A folder that we may not enter, such as lost+found, is not ours.
      return name.find(damaged_suffix) != std::string::npos ||
             ::faccessat(AT_FDCWD, (folder_ / name / ".").c_str(), X_OK, AT_EACCESS) != 0;
    });
    return found;
  }

  std::string begin(const std::string& name) override {
    claim_.check();
    const fs::path target = folder_ / name;
    if (is_there(target) && type_of(target) != fs::file_type::directory) throw in_the_way(target);
    discard(name, unfinished);
    return hidden(name, unfinished);
  }

  void commit(const std::string& name) override {
    claim_.check();
    const fs::path draft = hidden(name, unfinished);
    const fs::path target = folder_ / name;
    if (!is_there(target)) {
      move(draft, target);
    } else if (::renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) !=
               0) {
      // Network file systems cannot exchange two names.
      move(target, hidden(name, replaced));
      move(draft, target);
    }
    sync_folder(folder_);
    discard(name, unfinished);
    discard(name, replaced);
  }

  void abandon(const std::string& name) override { discard(name, unfinished); }

  void remove(const std::string& name) override {
    const fs::path path = folder_ / name;
    if (!is_there(path)) return;
    // Found out after the renaming, this would leave it hidden for good.
    if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
      throw DataError("cannot remove {}: {}", path.string(), system_reason());
    }
    move(path, hidden(name, unfinished));
    discard(name, unfinished);
  }

  void set_aside(const std::string& name) override {
    move_to_free_name(folder_ / name, (folder_ / name).string().append(damaged_suffix));
  }

  std::optional<std::string> target(const std::string& pointer) override {
    if (pointer.empty()) return std::nullopt;
    std::error_code error;
    if (fs::path name = fs::read_symlink(folder_ / pointer, error); !error) return name;
    const auto file = store_->open(folder_ / pointer, {});
    return file ? read_pointer(*file) : std::nullopt;
  }

  void point(const std::string& pointer, const std::string& name) override {
    const fs::path link = folder_ / pointer;
    if (is_there(link) && !target(pointer)) {
      // A copy of the folder that followed links has a whole checkpoint here.
      if (!is_there(link / manifest_file)) throw in_the_way(link);
      move_to_free_name(link, link.string() + ".copy");
    }
    const fs::path draft = hidden(pointer, unfinished);
    discard(pointer, unfinished);
    if (::symlink(name.c_str(), draft.c_str()) != 0) {
      if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS) {
        throw DataError("cannot write {}: {}", link.string(), system_reason());
      }
      write_file(draft, pointer_text(name));
    }
    move(draft, link);
    sync_folder(folder_);
  }

 private:
  static DataError in_the_way(const fs::path& path) {
    return DataError("cannot write {}: something else has that name; move it away", path.string());
  }

  fs::path hidden(const std::string& name, std::string_view role) const {
    return folder_ / fmt::format(".{}{}", name, role);
  }

  /// Deletes what is hidden. A file that somebody else put into it goes back where it was.
  void discard(const std::string& name, std::string_view role) const {
    const fs::path path = hidden(name, role);
    if (type_of(path) == fs::file_type::directory) {
      for (const std::string& entry : store_->list(path)) {
        if (is_checkpoint_file(entry)) {
          store_->remove(path / entry);
        } else {
          create_folder(folder_ / name);
          move(path / entry, folder_ / name / entry);
        }
      }
    }
    std::error_code error;
    fs::remove(path, error);
    if (error) throw DataError("cannot remove {}: {}", path.string(), error.message());
  }

  fs::path folder_;
  std::shared_ptr<Store> store_;
  Claim claim_;
};

}  // namespace

std::unique_ptr<Shelf> open_disk_shelf(const std::string& path) {
  return std::make_unique<DiskShelf>(path);
}

}  // namespace composer::detail

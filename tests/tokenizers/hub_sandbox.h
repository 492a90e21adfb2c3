#pragma once

#include <list>
#include <string>

#include <tests/support/loopback_server.h>
#include <tests/support/scoped_variable.h>

#include <tests/support/test.h>

namespace composer::test {

/// Empty caches, none of the user's settings or tokens, and a server in place of the hub.
class HubSandbox {
 public:
  explicit HubSandbox(const LoopbackServer& hub) {
    for (const char* name :
         {"HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE",
          "TRANSFORMERS_OFFLINE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH",
          "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_DOWNLOAD_TIMEOUT"}) {
      set(name, "");
    }
    set("HF_ENDPOINT", hub.url());
    set("XDG_CACHE_HOME", folder.path());
  }
  /// The newest goes first, since a variable may have been set twice.
  ~HubSandbox() {
    while (!variables_.empty()) variables_.pop_back();
  }

  void set(const char* name, const std::string& value) { variables_.emplace_back(name, value); }

  /// Holds the caches.
  TemporaryFolder folder;

 private:
  std::list<ScopedVariable> variables_;
};

}  // namespace composer::test

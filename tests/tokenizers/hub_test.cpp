#include <chrono>
#include <filesystem>
#include <future>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <composer/base/error.h>
#include <composer/tokenizers/load.h>

#include <tests/support/loopback_server.h>
#include <tests/support/scoped_variable.h>
#include <tests/tokenizers/hub_sandbox.h>
#include <tests/tokenizers/recorded.h>

#include <tests/support/test.h>

namespace composer::test::hub_test {
namespace {

const std::string gpt2_files = "/openai-community/gpt2/resolve/main/";

/// A sandbox whose hub has the tiny GPT-2's tokenizer.
class Hub {
 public:
  Hub() {
    serve("tokenizer.json", LoopbackServer::ok(recorded_file("gpt2/tokenizer.json")));
    serve("vocab.json", LoopbackServer::ok("not needed"));
  }

  void set(const char* name, const std::string& value) { sandbox_.set(name, value); }
  const TemporaryFolder& caches() const { return sandbox_.folder; }
  void serve(const std::string& file, const std::string& response) {
    const std::scoped_lock lock(mutex_);
    responses_[gpt2_files + file] = response;
  }
  int requests() const { return server_.requests(); }
  /// The headers of each request for the file.
  std::vector<std::string> requests_for(const std::string& file) {
    const std::scoped_lock lock(mutex_);
    return heads_[gpt2_files + file];
  }

 private:
  std::mutex mutex_;
  LoopbackServer::Responses responses_;
  std::map<std::string, std::vector<std::string>> heads_;
  LoopbackServer server_ = LoopbackServer::with([this](const LoopbackServer::Request& request) {
    const std::scoped_lock lock(mutex_);
    heads_[request.path].push_back(request.head);
    const auto found = responses_.find(request.path);
    return found != responses_.end() ? found->second : "HTTP/1.1 404 Not Found\r\n\r\n";
  });
  HubSandbox sandbox_{server_};
};

bool is_tiny_gpt2(const std::string& name) {
  return load_tokenizer(name)->fingerprint() ==
         load_tokenizer(tiny_tokenizers / "gpt2")->fingerprint();
}

}  // namespace

TEST_CASE("only the files that a tokenizer needs are downloaded, and only once") {
  Hub hub;
  std::vector<std::future<bool>> readers(3);
  for (auto& reader : readers) reader = std::async(std::launch::async, is_tiny_gpt2, "gpt2");
  for (auto& reader : readers) CHECK(reader.get());
  CHECK(hub.requests_for("tokenizer.json").size() == 1);
  CHECK(hub.requests_for("vocab.json").empty());

  const int requests = hub.requests();
  CHECK(is_tiny_gpt2("openai-community/gpt2"));
  hub.set("HF_HUB_OFFLINE", "1");
  CHECK(is_tiny_gpt2("gpt2"));
  CHECK(hub.requests() == requests);
}

TEST_CASE("a tokenizer comes from Hugging Face's cache, wherever its variables put that") {
  const std::map<std::string, std::string> folders{{"XDG_CACHE_HOME", "."},
                                                   {"HF_HOME", "huggingface"},
                                                   {"HF_HUB_CACHE", "huggingface/hub"},
                                                   {"HUGGINGFACE_HUB_CACHE", "huggingface/hub"}};
  const TemporaryFolder cache;
  const std::string model = "huggingface/hub/models--gpt2/";
  cache.write(model + "refs/main", "0a1b");
  cache.write(model + "snapshots/0a1b/tokenizer.json", recorded_file("gpt2/tokenizer.json"));
  cache.write(model + "snapshots/older/tokenizer.json", recorded_file("bert/tokenizer.json"));
  for (const auto& [variable, folder] : folders) {
    Hub hub;
    hub.set("TRANSFORMERS_OFFLINE", "yes");
    CHECK_FAILS(DataError, "forbids downloading it", load_tokenizer("gpt2"));
    hub.set(variable.c_str(), cache / folder);
    CHECK(is_tiny_gpt2("gpt2"));
    CHECK(hub.requests() == 0);
  }

  Hub hub;
  hub.set("HF_HOME", cache / "huggingface");
  cache.write(model + ".no_exist/0a1b/special_tokens_map.json", "");
  CHECK(is_tiny_gpt2("gpt2"));
  CHECK(hub.requests_for("tokenizer.json").empty());
  CHECK(hub.requests_for("special_tokens_map.json").empty());
  CHECK(hub.requests_for("tokenizer_config.json").size() == 1);
}

TEST_CASE("the token is a variable's, or else the one that a login saved") {
  const auto token_with = [](const char* variable, const std::string& value) {
    Hub hub;
    hub.caches().write("huggingface/token", "saved\n");
    hub.set(variable, value);
    load_tokenizer("gpt2");
    const std::string head = hub.requests_for("tokenizer.json").at(0);
    const size_t start = head.find("Bearer ");
    return start == std::string::npos ? "" : head.substr(start, head.find('\r', start) - start);
  };
  const TemporaryFolder folder;
  CHECK(token_with("HF_TOKEN", "") == "Bearer saved");
  CHECK(token_with("HF_TOKEN", "given") == "Bearer given");
  CHECK(token_with("HUGGING_FACE_HUB_TOKEN", "older") == "Bearer older");
  CHECK(token_with("HF_TOKEN_PATH", folder.write("token", "moved")) == "Bearer moved");
  CHECK(token_with("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1") == "");
}

TEST_CASE("a name that the hub lacks or refuses leaves nothing in the cache") {
  Hub hub;
  CHECK_FAILS(DataError, "there is no folder 'gtp2'", load_tokenizer("gtp2"));
  CHECK_FAILS(DataError, "there is no folder", load_tokenizer("owner/.hidden"));
  CHECK(hub.requests() == 0);
  CHECK_FAILS(DataError, "no model on the hub; check the name", load_tokenizer("owner/mistyped"));
  hub.serve("tokenizer.json", "HTTP/1.1 401 Unauthorized\r\n\r\n");
  CHECK_FAILS(DataError, "HF_TOKEN", load_tokenizer("gpt2"));
  CHECK(std::filesystem::is_empty(hub.caches().path()));
}

TEST_CASE("a download that fails is not taken for a missing file, and is made again") {
  Hub hub;
  for (const char* response :
       {"HTTP/1.1 503 Unavailable\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{}",
        "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<html>"}) {
    hub.serve("tokenizer_config.json", response);
    CHECK_FAILS(DataError, "set HF_HUB_OFFLINE=1", load_tokenizer("gpt2"));
  }
  hub.serve("tokenizer_config.json", LoopbackServer::ok(R"({"pad_token": "<|endoftext|>"})"));
  CHECK(load_tokenizer("gpt2")->special_ids().pad == 0);
  CHECK(hub.requests_for("tokenizer.json").size() == 1);
}

TEST_CASE("the storage that the hub redirects to gets no token, and has no say in what exists") {
  Hub hub;
  hub.set("HF_TOKEN", "secret");
  const auto storage = LoopbackServer::with([](const LoopbackServer::Request& request) {
    CHECK(request.head.find("secret") == std::string::npos);
    return request.path == "/200" ? LoopbackServer::ok(R"({"pad_token": "<|endoftext|>"})")
                                  : fmt::format("HTTP/1.1 {} No\r\n\r\n", request.path.substr(1));
  });
  const auto load_with = [&](int status) {
    hub.serve("tokenizer_config.json",
              fmt::format("HTTP/1.1 302 Found\r\nLocation: {}/{}\r\n\r\n", storage.url(), status));
    return load_tokenizer("gpt2");
  };
  CHECK_FAILS(DataError, "cannot download", load_with(404));
  CHECK_FAILS(DataError, "cannot download", load_with(403));
  CHECK(load_with(200)->special_ids().pad == 0);
}

TEST_CASE("what a wrong HF_ENDPOINT lacks is not held against the right one") {
  Hub hub;
  hub.caches().write("composer/hub/openai-community/gpt2/config.json", "{}");
  {
    const LoopbackServer empty(LoopbackServer::Responses{});
    const ScopedVariable wrong("HF_ENDPOINT", empty.url());
    CHECK_FAILS(DataError, "has no tokenizer.json", load_tokenizer("gpt2"));
  }
  CHECK(is_tiny_gpt2("gpt2"));
}

TEST_CASE("a download removes the drafts that killed ones left, and spares those in use") {
  Hub hub;
  const std::string folder = "composer/hub/openai-community/gpt2/";
  const std::filesystem::path old = hub.caches().write(folder + "model.safetensors.1.tmp", "part");
  const std::filesystem::path fresh =
      hub.caches().write(folder + "model.safetensors.2.tmp", "part");
  last_write_time(old, last_write_time(old) - std::chrono::hours(2));
  CHECK(is_tiny_gpt2("gpt2"));
  CHECK_FALSE(exists(old));
  CHECK(exists(fresh));
}

TEST_CASE("a token or a timeout that cannot be used is refused before the hub is asked") {
  Hub hub;
  hub.caches().write("huggingface/token", "one\ntwo\n");
  CHECK_FAILS(DataError, "huggingface/token holds more than one word", load_tokenizer("gpt2"));
  hub.caches().write("huggingface/token", "\uFEFFone\r\n");
  hub.set("HF_HUB_DOWNLOAD_TIMEOUT", "5m");
  CHECK_FAILS(DataError, "HF_HUB_DOWNLOAD_TIMEOUT is '5m'", load_tokenizer("gpt2"));
  CHECK(hub.requests() == 0);
}

TEST_CASE("a hub that stays silent is given up after HF_HUB_DOWNLOAD_TIMEOUT") {
  Hub hub;
  hub.serve("tokenizer.json", "");
  hub.set("HF_HUB_DOWNLOAD_TIMEOUT", "1");
  CHECK_FAILS(DataError, "the last 1 seconds", load_tokenizer("gpt2"));
}

}  // namespace composer::test::hub_test

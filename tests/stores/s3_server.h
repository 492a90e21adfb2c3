#pragma once

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <composer/base/detail/component.h>
#include <composer/base/detail/descriptor.h>
#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/error.h>

#include <tests/support/loopback_port.h>
#include <tests/support/needs.h>

#include <tests/support/test.h>

namespace composer::test {

/// SeaweedFS, a real S3 server, on 127.0.0.1 with the bucket `runs`. It points the environment of
/// this process and its children at itself, so that the SDK contacts nothing else.
class S3Server {
 public:
  /// scripts/test puts `weed` on PATH.
  static bool is_available() {
    return !program().empty() && std::filesystem::exists(detail::component_path("object_store"));
  }

  /// The process has one, which starts at the first call.
  static const S3Server& get() {
    static const S3Server server;
    return server;
  }

  const std::string& endpoint() const { return endpoint_; }

  ~S3Server() { stop(); }
  S3Server(const S3Server&) = delete;
  S3Server& operator=(const S3Server&) = delete;

 private:
  S3Server() {
    start(arguments());
    ::unsetenv("AWS_PROFILE");
    ::unsetenv("AWS_SESSION_TOKEN");
    ::unsetenv("AWS_ENDPOINT_URL_S3");
    ::setenv("AWS_CONFIG_FILE", (folder_ / "absent").c_str(), 1);
    ::setenv("AWS_SHARED_CREDENTIALS_FILE", (folder_ / "absent").c_str(), 1);
    ::setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
    ::setenv("AWS_REGION", "us-east-1", 1);
    ::setenv("AWS_ENDPOINT_URL", endpoint_.c_str(), 1);
    ::setenv("AWS_ACCESS_KEY_ID", "trainer", 1);
    ::setenv("AWS_SECRET_ACCESS_KEY", "trainer-secret", 1);
    create_bucket();
  }

  static std::filesystem::path program() {
    const char* path = std::getenv("PATH");
    std::istringstream folders(path == nullptr ? "" : path);
    for (std::string folder; std::getline(folders, folder, ':');) {
      if (::access((folder + "/weed").c_str(), X_OK) == 0) return folder + "/weed";
    }
    return {};
  }

  std::vector<std::string> arguments() {
    folder_.write("users.json", R"({"identities": [
        {"name": "admin", "actions": ["Admin", "Read", "List", "Write"],
         "credentials": [{"accessKey": "admin", "secretKey": "admin-secret"}]},
        {"name": "trainer", "actions": ["Read", "List", "Write"],
         "credentials": [{"accessKey": "trainer", "secretKey": "trainer-secret"}]}]})");
    std::vector<std::string> words{program(), "server", "-dir=."};
    words.insert(words.end(), {"-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"});
    words.insert(words.end(), {"-master.peers=none", "-master.volumeSizeLimitMB=256"});
    words.insert(words.end(), {"-volume.max=32", "-volume.minFreeSpace=0"});
    words.insert(words.end(), {"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"});
    words.insert(words.end(), {"-s3", "-s3.config=users.json", "-s3.port.iceberg=0"});
    const std::array<LoopbackPort, 8> ports;
    const LoopbackPort* port = ports.data();
    endpoint_ = fmt::format("http://127.0.0.1:{}", port->number);
    for (const char* service : {"s3", "master", "volume", "filer"}) {
      words.push_back(fmt::format("-{}.port={}", service, port++->number));
      sockets_.emplace_back(fmt::format("/tmp/seaweedfs-{}-grpc-{}.sock", service, port->number));
      words.push_back(fmt::format("-{}.port.grpc={}", service, port++->number));
    }
    return words;
  }

  void start(std::vector<std::string> words) {
    std::vector<char*> pointers(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
    const detail::Descriptor log(
        ::open((folder_ / "log").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    id_ = ::fork();
    if (id_ < 0) throw Error("cannot start {}", words[0]);
    if (id_ > 0) return;
    // The server ends with the tests, even if they crash.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(log.get(), STDOUT_FILENO);
    ::dup2(log.get(), STDERR_FILENO);
    std::array<char*, 1> no_variables{};
    if (::chdir(folder_.path().c_str()) == 0) {
      ::execve(pointers[0], pointers.data(), no_variables.data());
    }
    ::_exit(127);
  }

  /// An administrator's first upload makes it, once the server is ready.
  void create_bucket() {
    const std::string url = "s3://admin:admin-secret@runs/first";
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(3);
    while (true) {
      try {
        const auto file = detail::store_for(url)->create(url);
        file->write("first");
        return file->finish();
      } catch (const DataError& error) {
        if (std::chrono::steady_clock::now() > deadline) {
          stop();
          throw Error("{}\n{}", error.what(), detail::read_file(folder_ / "log", 1 << 24));
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(500));
      }
    }
  }

  void stop() const {
    ::kill(id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
    for (const std::string& socket : sockets_) ::unlink(socket.c_str());
  }

  TemporaryFolder folder_;
  std::string endpoint_;
  /// The server has no setting for where these go.
  std::vector<std::string> sockets_;
  pid_t id_ = 0;
};

inline Needs needs_s3() { return {"Apache Arrow and SeaweedFS's weed", S3Server::is_available()}; }

}  // namespace composer::test

// A stand-in for NCCL, on Gloo. Like every kernel here a collective runs at once, so ranks that
// start those of two groups in different orders hang, as NCCL's may.
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <composer/distributed/detail/deadline.h>
#include <composer/distributed/detail/gloo.h>
#include <composer/distributed/detail/gpu_collectives.h>
#include <composer/distributed/join.h>
#include <composer/kernels/detail/streams.h>

#include <tests/device/simulator/simulator.h>

namespace composer::test::simulator {
namespace {

using WorkPointer = c10::intrusive_ptr<c10d::Work>;

class QueuedWork final : public c10d::Work {
 public:
  explicit QueuedWork(const c10::Stream& stream) : device_(stream.device()) {
    done_.record(stream);
  }

  bool wait(std::chrono::milliseconds /*timeout*/) override {
    done_.block(detail::current_stream(device_));
    return true;
  }

 private:
  c10::Device device_;
  c10::Event done_{device_type};
};

class SimulatedNccl final : public c10d::Backend {
 public:
  SimulatedNccl(std::shared_ptr<ProcessGroup> hosts, c10::Device device)
      : Backend(hosts->rank(), hosts->size()),
        hosts_(std::move(hosts)),
        stream_(detail::new_stream(device)) {}

  WorkPointer allreduce(std::vector<at::Tensor>& tensors,
                        const c10d::AllreduceOptions& options) override {
    const auto reduction =
        options.reduceOp == c10d::ReduceOp::SUM ? Reduction::sum : Reduction::max;
    return queue(tensors[0], tensors[0],
                 [&](const at::Tensor& output, const at::Tensor& /*input*/) {
                   hosts_->all_reduce(output, reduction).wait();
                 });
  }

  WorkPointer broadcast(std::vector<at::Tensor>& tensors,
                        const c10d::BroadcastOptions& options) override {
    return queue(tensors[0], tensors[0],
                 [&](const at::Tensor& output, const at::Tensor& /*input*/) {
                   hosts_->broadcast(output, static_cast<int>(options.rootRank)).wait();
                 });
  }

  WorkPointer _allgather_base(at::Tensor& whole, at::Tensor& own,
                              const c10d::AllgatherOptions& /*options*/) override {
    return queue(whole, own, [&](const at::Tensor& output, const at::Tensor& input) {
      const at::Tensor rows = input.repeat({getSize(), 1});
      hosts_->all_gather(rows).wait();
      output.copy_(rows.flatten());
    });
  }

  WorkPointer _reduce_scatter_base(at::Tensor& own, at::Tensor& whole,
                                   const c10d::ReduceScatterOptions& /*options*/) override {
    return queue(own, whole, [&](const at::Tensor& output, const at::Tensor& input) {
      const at::Tensor rows = input.view({getSize(), -1}).clone();
      hosts_->reduce_scatter(rows).wait();
      output.copy_(rows[getRank()]);
    });
  }

  WorkPointer alltoall_base(at::Tensor& received, at::Tensor& sent,
                            std::vector<int64_t>& received_rows, std::vector<int64_t>& sent_rows,
                            const c10d::AllToAllOptions& /*options*/) override {
    return queue(received, sent, [&](const at::Tensor& output, const at::Tensor& input) {
      hosts_->all_to_all(output, received_rows, input, sent_rows).wait();
    });
  }

  c10d::ErrorType getError() override { return error_; }
  void abort() override { hosts_.reset(); }

 private:
  template <class Exchange>
  WorkPointer queue(const at::Tensor& output, const at::Tensor& input, const Exchange& exchange) {
    TORCH_CHECK_WITH(DistBackendError, hosts_ != nullptr, "the communicator was aborted");
    for (const at::Tensor& tensor : {output, input}) {
      TORCH_CHECK(tensor.device() == stream_.device() && tensor.is_contiguous(),
                  "NCCL takes only contiguous tensors on its own GPU");
      tensor.record_stream(stream_);
    }
    detail::wait_for(stream_, detail::current_stream(stream_.device()));
    const c10::StreamGuard guard(stream_);
    // A kernel cannot throw: its failure shows later.
    launch({.reads = {input}, .writes = {output}, .run = [&] {
              try {
                exchange(on_host(output), on_host(input));
              } catch (const detail::RankTimeout&) {
                error_ = c10d::ErrorType::TIMEOUT;
              } catch (const RankError&) {
                error_ = c10d::ErrorType::COMM_ERROR;
              }
            }});
    return c10::make_intrusive<QueuedWork>(stream_);
  }

  std::shared_ptr<ProcessGroup> hosts_;
  c10::Stream stream_;
  c10d::ErrorType error_ = c10d::ErrorType::SUCCESS;
};

std::string uuid_of(c10::Device device) { return device.str(); }

detail::BackendPointer connect(const detail::StorePointer& store, int rank, int size,
                               c10::Device device, std::chrono::milliseconds timeout) {
  auto hosts =
      adopt_ranks(detail::connect_gloo(store, rank, size, {.address = "127.0.0.1"}, timeout), {});
  const std::vector<std::string> uuids = hosts->gather_text(uuid_of(device));
  TORCH_CHECK_WITH(DistBackendError, std::set(uuids.begin(), uuids.end()).size() == uuids.size(),
                   "two ranks have the same GPU");
  return c10::make_intrusive<SimulatedNccl>(std::move(hosts), device);
}

}  // namespace

void add_collectives(detail::GpuRuntime& runtime) {
  static constexpr detail::GpuCollectives collectives{uuid_of, connect};
  runtime.collectives = &collectives;
}

}  // namespace composer::test::simulator

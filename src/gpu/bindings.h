#pragma once

#include <vector>

#include "gpu/slots.h"
#include "plan/device.h"

namespace dwell::gpu {

/// Where the inputs and outputs of each round of a job lie on the device. Those in CUDA memory are
/// used where they are, and the others have copies.
class Bindings {
 public:
  Bindings(const Job& job, BlockPool& workspaces);
  Bindings(const Bindings&) = delete;
  Bindings& operator=(const Bindings&) = delete;
  ~Bindings();

  /// Each input, and then each output.
  std::span<const Address> of(int64_t round) const;
  /// In all rounds.
  int64_t copied_bytes() const { return copied_bytes_; }
  void send_inputs(int64_t round, Channel& channel, Team& team) const;
  void fetch_outputs(int64_t round, Channel& channel, Team& team) const;

 private:
  std::span<std::byte> share_of(const Tensor& tensor, int64_t round) const;
  bool is_used_in_place(const Tensor& tensor, int64_t round) const;

  const Job& job_;
  /// Round after round.
  std::vector<Address> addresses_;
  /// One for each round, as OpenCL forbids two queues to write to one buffer at once.
  std::vector<BlockPool::Lease> copies_;
  int64_t copied_bytes_ = 0;
};

/// In how many equal rounds to run a batch from the host, so that kernels overlap copies.
int64_t feeding_rounds(std::span<const Tensor> inputs);

}  // namespace dwell::gpu

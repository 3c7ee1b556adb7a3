#include "gpu/bindings.h"

#include <algorithm>

namespace dwell::gpu {

Bindings::Bindings(const Job& job, BlockPool& workspaces) : job_(job) {
  addresses_.reserve(job.part.rounds * (job.inputs.size() + job.outputs.size()));
  for (int64_t round = 0; round < job.part.rounds; ++round) {
    const size_t first = addresses_.size();
    int64_t bytes = 0;
    for (const auto& tensors : {job.inputs, std::span<const Tensor>(job.outputs)}) {
      for (const Tensor& tensor : tensors) {
        const std::span<std::byte> share = share_of(tensor, round);
        const bool is_copied = !is_used_in_place(tensor, round);
        addresses_.push_back(is_copied ? Address{.offset = bytes} : Address{share.data()});
        if (is_copied) bytes += padded_size(std::ssize(share));
      }
    }
    if (bytes == 0) continue;
    copied_bytes_ += bytes;
    void* const copies = copies_.emplace_back(workspaces.borrow(bytes)).data();
    for (Address& address : std::span(addresses_).subspan(first)) {
      if (address.memory == nullptr) address.memory = copies;
    }
  }
}

// The pool hands out first what came back last, so each round gets the same block next time.
Bindings::~Bindings() {
  while (!copies_.empty()) copies_.pop_back();
}

std::span<const Address> Bindings::of(int64_t round) const {
  const size_t count = job_.inputs.size() + job_.outputs.size();
  return std::span(addresses_).subspan(round * count, count);
}

void Bindings::send_inputs(int64_t round, Channel& channel, Team& team) const {
  for (size_t index = 0; index < job_.inputs.size(); ++index) {
    if (is_used_in_place(job_.inputs[index], round)) continue;
    const std::span<std::byte> share = share_of(job_.inputs[index], round);
    channel.write(of(round)[index], share.data(), std::ssize(share), team);
  }
}

void Bindings::fetch_outputs(int64_t round, Channel& channel, Team& team) const {
  for (size_t index = 0; index < job_.outputs.size(); ++index) {
    if (is_used_in_place(job_.outputs[index], round)) continue;
    const std::span<std::byte> share = share_of(job_.outputs[index], round);
    channel.read(share.data(), of(round)[job_.inputs.size() + index], std::ssize(share), team);
  }
}

std::span<std::byte> Bindings::share_of(const Tensor& tensor, int64_t round) const {
  const std::span whole(static_cast<std::byte*>(const_cast<void*>(tensor.data())),
                        tensor.byte_size());
  const BatchPart& part = job_.part;
  if (part.images == 0) return whole;
  const size_t image_bytes = whole.size() / tensor.shape()[0];
  return whole.subspan((part.first_image + (round * part.images)) * image_bytes,
                       part.images * image_bytes);
}

bool Bindings::is_used_in_place(const Tensor& tensor, int64_t round) const {
  return tensor.is_on_cuda() &&
         reinterpret_cast<uintptr_t>(share_of(tensor, round).data()) % kWidestLoad == 0;
}

int64_t feeding_rounds(std::span<const Tensor> inputs) {
  // Less would be copied before a round's launches are queued.
  constexpr int64_t kLeastRoundBytes = 4 << 20;
  // Fewer would leave a large card partly idle.
  constexpr int64_t kLeastRoundImages = 32;
  constexpr int64_t kMostRounds = 8;
  if (std::ranges::any_of(inputs, &Tensor::is_on_cuda)) return 1;
  const int64_t batch = inputs[0].shape()[0];
  int64_t input_bytes = 0;
  for (const Tensor& input : inputs) input_bytes += static_cast<int64_t>(input.byte_size());
  int64_t rounds =
      std::min({batch / kLeastRoundImages, input_bytes / kLeastRoundBytes, kMostRounds});
  while (rounds > 1 && batch % rounds != 0) --rounds;
  return std::max<int64_t>(rounds, 1);
}

}  // namespace dwell::gpu

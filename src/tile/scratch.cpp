#include "tile/scratch.h"

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

namespace tilewright {
namespace {

constexpr std::align_val_t kAligned{Scratch::kAlignment};

struct AlignedDelete {
  void operator()(std::byte* data) const { ::operator delete(data, kAligned); }
};

struct Buffer {
  std::unique_ptr<std::byte, AlignedDelete> data;
  size_t bytes = 0;
};

struct Stack {
  std::vector<Buffer> buffers;
  size_t borrowed = 0;
};

thread_local Stack stack;

}  // namespace

Scratch::Scratch(size_t bytes) {
  if (stack.borrowed == stack.buffers.size()) stack.buffers.emplace_back();
  Buffer& buffer = stack.buffers[stack.borrowed];
  if (buffer.bytes < bytes) {
    const size_t grown = std::max(bytes, buffer.bytes + buffer.bytes / 2);
    buffer.data.reset(static_cast<std::byte*>(::operator new(grown, kAligned)));
    buffer.bytes = grown;
  }
  data_ = buffer.data.get();
  ++stack.borrowed;
}

Scratch::~Scratch() { --stack.borrowed; }

}  // namespace tilewright

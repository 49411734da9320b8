#pragma once

#include <array>
#include <vector>

#include "profile/recording.h"
#include "vm/view.h"

namespace tilewright::profile {

/// An action on each pipe of one core. A pipe completes its actions in order, so the latest stands for them all.
using Latest = std::array<ActionId, kPipes>;

inline void include(Latest& into, const Latest& from) {
  for (size_t pipe = 0; pipe < kPipes; ++pipe) into[pipe] = std::max(into[pipe], from[pipe]);
}

/// Who last wrote and read each part of one core's memory. A view counts from its first byte to its last.
class Contents {
 public:
  /// Each adds to `hazards` the earlier actions that this one must follow.
  void read(const vm::View& view, ActionId action, Pipe pipe, Latest& hazards, std::vector<Stay>& stays);
  void write(const vm::View& view, Space space, bool updates, ActionId action, Pipe pipe, Latest& hazards,
             std::vector<Stay>& stays);

 private:
  struct Piece {
    int64_t begin;
    int64_t end;
    ActionId writer;
    Pipe writer_pipe;
    Latest readers;
    size_t stay;
  };

  std::vector<Piece>::iterator first_past(int64_t offset);

  std::vector<Piece> pieces_;  ///< In order, and apart.
};

}  // namespace tilewright::profile

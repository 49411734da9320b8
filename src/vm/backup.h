#pragma once

#include <span>
#include <vector>

#include "tile/tile_op.h"
#include "vm/view.h"

namespace tilewright::vm {

/// Copies of views that are about to be written.
class Backup {
 public:
  explicit Backup(std::span<const View> views) {
    for (const View& view : views) {
      Saved& saved = saved_.emplace_back(Saved{view, view});
      saved.owner = BufferRef::allocate(lay_out(saved.copy, valid_of(view)), false, false);
      saved.copy.data = saved.owner.get()->begin;
      copy_box(view, saved.copy);
    }
  }

  void restore() const {
    for (const Saved& saved : saved_) copy_box(saved.copy, saved.original);
  }

 private:
  struct Saved {
    Tile original;
    Tile copy;
    BufferRef owner;
  };
  std::vector<Saved> saved_;
};

}  // namespace tilewright::vm

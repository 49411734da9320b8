#pragma once

#include <cstdint>

#include "vm/core.h"

namespace tilewright::vm {

/// The least work, in elements, for which a piece of a matmul is handed to another thread.
inline constexpr int64_t kWorkPerPiece = 1 << 19;

/// Shares a large matmul among threads by blocks of its result. The division depends on the shapes alone, so the
/// bits do not depend on the number of threads.
void run_matmul_in_pieces(const TileOp& matmul, Inputs inputs, const Tile& out, int64_t work, Host& host);

}  // namespace tilewright::vm

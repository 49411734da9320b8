#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "vm/operands.h"

namespace tilewright::vm {

/// What a thread takes at a time, and also the strip of a lone op, which has nothing to keep in cache.
inline constexpr int64_t kBatchBytes = 256 << 10;
/// A few strips of a chain fit in the first-level cache together.
inline constexpr int64_t kStripBytes = 8 << 10;

/// How a chain runs on views of one layout. A loop meets the same layouts at other addresses, so a plan is kept, and
/// then costs little more than the bounds checks.
class StripPlan {
 public:
  /// Points the plan at the core's views, and makes the results that outlive the chain. False, with nothing written,
  /// if the ops must run one by one.
  bool prepare(const Chain& chain, Core& core, Host& host);
  void run(Host& host) const;

 private:
  /// A view or scalar from outside the chain, or the result of one of its ops.
  struct Place {
    View view;
    const Register* outer = nullptr;
    const Instruction* maker = nullptr;
    int last_reader = -1;  ///< The stage after which it is dead, if it never exists whole.
    int slot = 0;          ///< Where its strip is then kept.
    int uses = 0;
    bool written = false;
    bool streams = false;  ///< It is written round the caches.
    int64_t row_step_bytes = 0;
    ByteRange range;
    Scalar scalar;
  };

  struct Stage {
    const Site* site = nullptr;
    const TileOp* op = nullptr;
    std::optional<Fusible> fusible;
    bool elementwise = false;
    size_t inputs = 0;
    std::array<size_t, kMaxInputs + 1> places{};  ///< The inputs, and then what it writes.
    Tile out;                                     ///< With the valid box that is written.
    KernelCall call;                              ///< For a strip of full height.
  };

  /// One trip over a strip: a fused loop of some stages, or else one stage's own kernel.
  struct Pass {
    size_t first = 0;
    size_t end = 0;
    std::optional<FusedLoop> loop;
    int64_t columns = 0;
  };

  /// One strip of each operand of a stage.
  struct Parts {
    std::array<Tile, kMaxInputs + 1> tiles;
    std::array<const Tile*, kMaxInputs> inputs;
  };

  bool lay_out_chain(const Chain& chain, const Core& core, const Code& code);
  bool add_stage(const Link& link, const Core& core, const Code& code);
  size_t place_of(const Register& outer, const Core& core);
  void choose_strips(int row_axes);
  void plan_passes();
  void plan_slots();
  void plan_fetches();
  [[nodiscard]] int64_t fused_columns(size_t stage) const;
  [[nodiscard]] FusedLoop::Operand operand_of(size_t place, int64_t columns) const;
  [[nodiscard]] FusedLoop fuse(const Pass& pass) const;
  void cut(const Stage& stage, int64_t height, Parts& parts) const;

  bool follow(const Core& core);
  bool admit(Core& core);
  [[nodiscard]] bool rows_are_independent() const;

  void run_strips(int64_t first, int64_t last) const;
  void run_strip(std::byte* const* addresses, int64_t height) const;
  [[gnu::always_inline]] inline void run_stage(const Stage& stage, std::byte* const* addresses, int64_t height) const;

  [[nodiscard]] bool splits_rows() const { return split_ == rows().rank - 1; }
  [[nodiscard]] const Tile& rows() const { return stages_[0].out; }

  const Chain* chain_ = nullptr;
  bool is_feasible_ = false;
  std::vector<Place> places_;
  std::vector<Stage> stages_;
  std::vector<Pass> passes_;
  /// The places from outside that share a fused loop, of which it writes the first.
  std::vector<std::pair<size_t, size_t>> fused_pairs_;
  /// A strip is some rows along this axis, at one index of those before.
  int split_ = 0;
  int64_t rows_per_strip_ = 1;
  int64_t strips_per_line_ = 1;
  int64_t strips_ = 1;
  int64_t strips_per_batch_ = 1;
  int64_t strip_bytes_ = 0;
  int slots_ = 0;
  void (*end_streams_)() = nullptr;
  int64_t scratch_bytes_ = 0;  ///< For the fused loops.
};

}  // namespace tilewright::vm

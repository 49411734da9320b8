#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "vm/operands.h"

namespace tilewright::vm {

/// What a thread takes at a time, and also the strip of a lone op, which has nothing to keep in cache.
inline constexpr int64_t kBatchBytes = 256 << 10;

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
    int slot = -1;  ///< Where its strip is kept, if it never exists whole.
    int uses = 0;
    bool written = false;
    int64_t row_step_bytes = 0;
    ByteRange range;
    Scalar scalar;
  };

  /// Lines of a place to ask the memory for, counted from the start of the present strip.
  struct Fetch {
    size_t place;
    int64_t offset_bytes;
    int64_t lines;
    bool runs_on;  ///< The next task probably begins where the place ends.
  };

  struct Stage {
    const Site* site = nullptr;
    const TileOp* op = nullptr;
    bool elementwise = false;
    size_t inputs = 0;
    std::array<size_t, kMaxInputs + 1> places{};  ///< The inputs, and then what it writes.
    Tile out;                                     ///< With the valid box that is written.
    KernelCall call;                              ///< For a strip of full height.
    size_t fetches_end = 0;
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
  void plan_fetches();
  void cut(const Stage& stage, int64_t height, Parts& parts) const;

  bool follow(const Core& core);
  bool admit(Core& core);
  [[nodiscard]] bool rows_are_independent() const;

  void run_strips(int64_t first, int64_t last) const;
  void run_strip(std::byte* const* addresses, int64_t height, bool is_last) const;
  [[gnu::always_inline]] inline void run_stage(const Stage& stage, std::byte* const* addresses, int64_t height) const;

  [[nodiscard]] const Tile& rows() const { return stages_[0].out; }

  const Chain* chain_ = nullptr;
  bool is_feasible_ = false;
  std::vector<Place> places_;
  std::vector<Stage> stages_;
  std::vector<Fetch> fetches_;
  /// A strip is some rows along this axis, at one index of those before.
  int split_ = 0;
  int64_t rows_per_strip_ = 1;
  int64_t strips_per_line_ = 1;
  int64_t strips_ = 1;
  int64_t strips_per_batch_ = 1;
  int64_t strip_bytes_ = 0;
};

}  // namespace tilewright::vm

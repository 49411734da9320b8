#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "check/findings.h"
#include "check/memory.h"

namespace tilewright::check {

/// Follows undefined bytes through ops, element by element, until they decide a branch or an address, or are left
/// in an output. Computing on them is no mistake.
class Definedness {
 public:
  explicit Definedness(Findings& findings) : findings_(findings) {}

  /// Before an op's work. Gives whether all that it reads is defined.
  bool touch(const vm::Step& step, const vm::Work& work, const Memories& memories);
  /// When the launch has ended. `where` is where an output that nothing wrote is reported. One of several
  /// ranks may rightly leave its output alone, as in a reduction to a root.
  void judge_output(const Value& parameter, const Tile& tile, const Memory& memory, const Location& where,
                    bool has_peers);

 private:
  using Source = Content::Source;
  using Read = std::pair<const Op*, uint32_t>;

  Source source_for(const Op& op, uint32_t operand);
  [[nodiscard]] Note note_on(Source source) const;
  void load(const vm::Step& step, const vm::View& element, const Memory& memory);
  Source scalar_source(const vm::Step& step);

  Findings& findings_;
  std::vector<Read> reads_{2};  ///< By source.
  std::map<Read, Source> sources_;
  /// The scalars that each core last loaded from undefined bytes.
  std::map<std::pair<uint32_t, const Value*>, Source> undefined_scalars_;
  std::unordered_map<const Op*, std::vector<const Value*>> loads_feeding_;
  std::unordered_map<const Op*, const Op*> decided_by_load_;
  std::unordered_set<const Op*> store_defined_too_;
};

}  // namespace tilewright::check

#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace tilewright::check {

/// A value for each byte of a buffer, kept as runs of equal values. The runs are sorted within pages, so that a
/// look-up is an index and a short search, and a page that was never changed takes no memory.
template <typename T>
class IntervalMap {
 public:
  void reset(int64_t bytes, T background) {
    bytes_ = bytes;
    background_ = std::move(background);
    for (size_t i = 0; i < used_; ++i) pages_[i].clear();
    used_ = 0;
  }

  /// The value of every byte, if none has been given another.
  [[nodiscard]] const T* uniform() const { return used_ == 0 ? &background_ : nullptr; }

  /// Calls `visit(value, begin, end)` for each run in the range, in order.
  template <typename Visit>
  void visit(int64_t begin, int64_t end, const Visit& visit) const {
    while (begin < end) {
      if (static_cast<size_t>(begin >> kPageBits) >= used_) return visit(background_, begin, end);
      const int64_t stop = std::min(end, page_end(begin));
      const Page& page = pages_[static_cast<size_t>(begin >> kPageBits)];
      if (page.empty()) visit(background_, std::exchange(begin, stop), stop);
      for (auto run = std::ranges::upper_bound(page, begin, {}, &Run::end); begin < stop; ++run) {
        const int64_t next = std::min(stop, run->end);
        visit(run->value, std::exchange(begin, next), next);
      }
    }
  }

  /// The same, but `change` may assign to the value.
  template <typename Change>
  void update(int64_t begin, int64_t end, const Change& change) {
    used_ = std::max(used_, static_cast<size_t>(end >> kPageBits) + 1);
    if (pages_.size() < used_) pages_.resize(used_);
    for (; begin < end; begin = page_end(begin)) {
      Page& page = pages_[static_cast<size_t>(begin >> kPageBits)];
      if (page.empty()) page.push_back({page_end(begin), background_});
      const size_t first = (begin & (kPageBytes - 1)) == 0 ? 0 : split(page, 0, begin);
      const int64_t stop = std::min(end, page_end(begin));
      const size_t last = page[first].end == stop ? first + 1 : split(page, first, stop);
      for (size_t i = first; i < last; ++i) change(page[i].value, i == first ? begin : page[i - 1].end, page[i].end);
      coalesce(page, first == 0 ? 0 : first - 1, std::min(last + 1, page.size()));
    }
  }

  void assign(int64_t begin, int64_t end, const T& value) {
    if (begin == 0 && end == bytes_) return reset(bytes_, value);
    bool differs = false;
    visit(begin, end, [&](const T& held, int64_t, int64_t) { differs |= held != value; });
    if (differs) update(begin, end, [&](T& held, int64_t, int64_t) { held = value; });
  }

 private:
  static constexpr int kPageBits = 14;
  static constexpr int64_t kPageBytes = int64_t{1} << kPageBits;

  struct Run {
    int64_t end;
    T value;
  };
  using Page = std::vector<Run>;

  static int64_t page_end(int64_t offset) { return (offset | (kPageBytes - 1)) + 1; }

  /// Makes a run end at `offset`, and gives the position of the next. Those before `from` end earlier.
  static size_t split(Page& page, size_t from, int64_t offset) {
    auto run = std::ranges::lower_bound(page.begin() + static_cast<ptrdiff_t>(from), page.end(), offset, {}, &Run::end);
    if (run->end != offset) run = page.insert(run, Run{offset, run->value});
    return static_cast<size_t>(run - page.begin()) + 1;
  }

  static void coalesce(Page& page, size_t first, size_t last) {
    size_t kept = first;
    for (size_t i = first + 1; i < last; ++i) {
      if (page[i].value == page[kept].value) {
        page[kept].end = page[i].end;
      } else if (++kept != i) {
        page[kept] = std::move(page[i]);
      }
    }
    page.erase(page.begin() + static_cast<ptrdiff_t>(kept) + 1, page.begin() + static_cast<ptrdiff_t>(last));
  }

  int64_t bytes_ = 0;
  T background_{};
  std::vector<Page> pages_;
  size_t used_ = 0;  ///< Later pages are empty, and keep their capacity for the next buffer.
};

}  // namespace tilewright::check

#pragma once

#include <chrono>

#include "bindings/bindings.h"
#include "vm/executable.h"

namespace tilewright::bindings {

/// Keeps a launch answerable to the user: Ctrl-C stops it, and if it is long, `tilewright._progress` shows it.
/// It is made and destroyed with the GIL held, and polled without.
class ProgressDisplay {
 public:
  ProgressDisplay() = default;
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  ~ProgressDisplay() {
    if (!display_.is_valid()) return;
    const nb::object closed = nb::steal(PyObject_CallMethod(display_.ptr(), "close", nullptr));
    if (!closed.is_valid()) PyErr_WriteUnraisable(display_.ptr());
  }

  void poll(const Progress& progress) {
    check_signals();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
    if (elapsed < kQuietTime) return;
    const nb::gil_scoped_acquire gil;
    if (!display_.is_valid()) display_ = nb::module_::import_("tilewright._progress").attr("Display")();
    display_.attr("update")(elapsed.count(), progress.location, progress.finished_blocks, progress.blocks);
  }

 private:
  static constexpr std::chrono::seconds kQuietTime{2};

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  nb::object display_;
};

}  // namespace tilewright::bindings

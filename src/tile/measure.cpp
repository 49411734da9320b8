#include "tile/measure.h"

#include <algorithm>
#include <span>

#include "numeric/fault.h"

namespace tilewright {
namespace {

[[noreturn]] void fail_broadcast(std::string_view op, Inputs inputs, const Tile& out, bool into) {
  std::string shapes;
  for (const Tile* input : inputs) {
    if (input->rank > 0) shapes += (shapes.empty() ? "" : " and ") + shape_text(*input);
  }
  if (into) shapes += " to its destination, " + shape_text(out);
  throw Fault(std::string(op) + " cannot broadcast " + shapes,
              "on each axis, counted from the last, give the operands the same extent or an extent of 1");
}

}  // namespace

std::string shape_text(const Tile& tile) { return shape_text(std::span(tile.shape).first(tile.rank)); }

void measure_broadcast(std::string_view op, Inputs inputs, Tile& out, bool into) {
  if (!into) {
    out.shape.fill(1);
    out.valid.fill(1);
  }
  for (const Tile* input : inputs) {
    const int skipped = out.rank - input->rank;
    for (int axis = 0; axis < input->rank; ++axis) {
      int64_t& extent = out.shape[skipped + axis];
      int64_t& valid = out.valid[skipped + axis];
      if (input->shape[axis] != extent && input->shape[axis] != 1) {
        if (into || extent != 1) fail_broadcast(op, inputs, out, into);
        extent = input->shape[axis];
        valid *= extent;
      }
      valid = std::min(valid, valid_within(*input, axis, extent));
    }
  }
}

void measure_as(std::string_view op, const Tile& result, Tile& out, bool into) {
  for (int axis = 0; axis < out.rank; ++axis) {
    if (into && out.shape[axis] != result.shape[axis]) {
      throw Fault(std::string(op) + " gives " + shape_text(result) + ", but its destination is " + shape_text(out),
                  "give the destination the shape of the result");
    }
    out.shape[axis] = result.shape[axis];
    out.valid[axis] = into ? std::min(out.valid[axis], result.valid[axis]) : result.valid[axis];
  }
}

}  // namespace tilewright

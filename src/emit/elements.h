#pragma once

#include <string>

#include "emit/tiles.h"

/// Work that the scalar unit does on UB, one element at a time. It takes any view. Each loop here waits for all
/// earlier work, and all later work waits for it.
namespace tilewright::emit {

/// Gives a constant that holds the element at that offset in the view's buffer.
std::string read_element(DeviceFunction& function, const View& view, const Index& offset);

/// A `load` or `store`, in UB or global memory.
void emit_element_access(DeviceFunction& function, const Op& op);

/// Writes the valid box of `to`.
void copy_elements(DeviceFunction& function, const Matrix& to, const Matrix& from);
/// Fills the valid box of `whole` outside that of `part`.
void pad_elements(DeviceFunction& function, const Matrix& whole, const Matrix& part, const std::string& filler);
/// Any computing op within UB whose arithmetic the scalar unit has.
void emit_element_loops(DeviceFunction& function, const Op& op);

/// Tells the user why the present op is slow.
void warn_of_scalar_work(DeviceFunction& function, std::string_view problem);

}  // namespace tilewright::emit

#pragma once

#include <optional>

#include "bindings/bindings.h"
#include "ir/coercion.h"

namespace tilewright::bindings {

/// A Python or NumPy number as a literal. An integer of 64 bits keeps them, and a longer one becomes a float.
inline std::optional<Operand> literal_from(nb::handle object) {
  if (PyBool_Check(object.ptr()) != 0) return Operand(object.ptr() == Py_True);
  if (PyFloat_Check(object.ptr()) != 0) return Operand(PyFloat_AsDouble(object.ptr()));
  const auto is = [&](const char* kind) { return nb::isinstance(object, nb::module_::import_("numbers").attr(kind)); };
  if (PyLong_Check(object.ptr()) != 0 || is("Integral")) {
    const nb::int_ integer(object);
    int64_t small = 0;
    uint64_t large = 0;
    if (nb::try_cast(integer, small)) return Operand(small);
    if (nb::try_cast(integer, large)) return Operand(static_cast<int64_t>(large));
  } else if (!is("Real")) {
    return std::nullopt;
  }
  return Operand(nb::cast<double>(nb::float_(object)));
}

}  // namespace tilewright::bindings

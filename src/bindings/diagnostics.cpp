#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <exception>
#include <string>

#include "bindings/bindings.h"
#include "numeric/fault.h"

namespace tilewright::bindings {
namespace {

using namespace nb::literals;

// Paths go through the file system's encoding, since they need not be valid UTF-8.
Location make_location(const nb::str& file, int32_t line, int32_t column, int32_t end_column) {
  const auto path = nb::steal<nb::bytes>(PyUnicode_EncodeFSDefault(file.ptr()));
  if (!path.is_valid()) throw nb::python_error();
  return {intern_file({path.c_str(), path.size()}), line, column, end_column};
}

nb::object file_of(const Location& location) {
  const std::string path(location.file);
  return nb::steal(PyUnicode_DecodeFSDefault(path.c_str()));
}

void raise_kernel_error(const Diagnostic& diagnostic) {
  const nb::object error = kernel_error(diagnostic);
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

}  // namespace

nb::object text_of(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

nb::object kernel_error(const Diagnostic& diagnostic) {
  nb::list notes;
  for (const Note& note : diagnostic.notes) notes.append(nb::make_tuple(note.location, text_of(note.message)));
  const nb::object type = nb::module_::import_("tilewright._errors").attr("KernelError");
  const nb::object location = diagnostic.location.file.empty() ? nb::none() : nb::cast(diagnostic.location);
  return type(text_of(diagnostic.message), text_of(diagnostic.hint), location, notes, name_of(diagnostic.defect));
}

void check_signals() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_diagnostics(nb::module_& module) {
  nb::class_<Location>(module, "Location")
      .def(
          "__init__",
          [](Location* self, const nb::str& file, int32_t line, int32_t column, int32_t end_column) {
            new (self) Location(make_location(file, line, column, end_column));
          },
          "file"_a, "line"_a, "column"_a = 0, "end_column"_a = 0)
      .def_prop_ro("file", file_of)
      .def_ro("line", &Location::line)
      .def_ro("column", &Location::column)
      .def_ro("end_column", &Location::end_column)
      .def(
          "__eq__", [](const Location& self, const Location& other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](const Location& self) { return self.line; })
      .def("__reduce__", [](const Location& self) {
        return nb::make_tuple(nb::type<Location>(),
                              nb::make_tuple(file_of(self), self.line, self.column, self.end_column));
      });

  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise_kernel_error(error.diagnostic);
    } catch (const Fault& fault) {
      raise_kernel_error({{}, fault.what(), fault.hint, {}, fault.defect});
    }
  });
}

}  // namespace tilewright::bindings

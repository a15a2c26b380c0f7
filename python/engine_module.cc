// tq._engine: engine/tq.h as Python sees it. The package's own modules make it convenient.
#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "capture/formats/foreign_file.h"
#include "engine/tq.h"
#include "types/escape.h"

namespace nb = nanobind;

namespace tq {
namespace {

// As Arrow's PyCapsule interface has it: whoever takes the structure clears its `release`.
template <class T>
nb::capsule capsule_of(const T& exported, const char* name) {
  return nb::capsule(new T(exported), name, [](void* pointer) noexcept {
    const std::unique_ptr<T> owned(static_cast<T*>(pointer));
    if (owned->release) owned->release(owned.get());
  });
}

// A message may quote a file's name or bytes, and Python takes only UTF-8.
std::string valid_text(std::string_view message) {
  std::string text;
  append_as_utf8(message, text);
  return text;
}

using BatchCallback = std::function<void(const std::string&, nb::capsule, nb::capsule)>;
using WarningCallback = std::function<void(const std::string&)>;

void construct_run(Run* run, const Query& query, RunOptions options, BatchCallback on_batch, WarningCallback warn) {
  options.warn = [warn = std::move(warn)](const std::string& message) { warn(valid_text(message)); };
  options.on_batch = [on_batch = std::move(on_batch)](const std::string& name, ArrowSchema schema, ArrowArray array) {
    const nb::gil_scoped_acquire lock;
    on_batch(name, capsule_of(schema, "arrow_schema"), capsule_of(array, "arrow_array"));
  };
  new (run) Run(query, std::move(options));
}

template <class Error>
void translate(nb::module_& module, const char* name, PyObject* base) {
  const nb::object type = nb::steal(PyErr_NewException((std::string("tq.") + name).c_str(), base, nullptr));
  module.attr(name) = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetString(static_cast<PyObject*>(python_type), valid_text(error.what()).c_str());
        }
      },
      type.ptr());
}

void bind_options(nb::module_& module) {
  nb::class_<QuerySource>(module, "QuerySource")
      .def_static("of_text", &QuerySource::of_text)
      .def_static("named", &QuerySource::named);
  nb::class_<QueryOptions>(module, "QueryOptions")
      .def(nb::init<>())
      .def_rw("sources", &QueryOptions::sources)
      .def_rw("params", &QueryOptions::params)
      .def_rw("before", &QueryOptions::before)
      .def_rw("where", &QueryOptions::where)
      .def_rw("inputs", &QueryOptions::inputs)
      .def_rw("column_types", &QueryOptions::column_types)
      .def_rw("time_column", &QueryOptions::time_column)
      .def_rw("only", &QueryOptions::only)
      .def_rw("record_type", &QueryOptions::record_type)
      .def_rw("lateness", &QueryOptions::lateness)
      .def_rw("time_zone", &QueryOptions::time_zone)
      .def_rw("memory", &QueryOptions::memory)
      .def_rw("stores_states", &QueryOptions::stores_states)
      .def_rw("loads_states", &QueryOptions::loads_states)
      .def_rw("share", &QueryOptions::share);
  nb::class_<RunOptions>(module, "RunOptions")
      .def(nb::init<>())
      .def_rw("inputs", &RunOptions::inputs)
      .def_rw("input_names", &RunOptions::input_names)
      .def_rw("interfaces", &RunOptions::interfaces)
      .def_rw("listen", &RunOptions::listen)
      .def_rw("snap_length", &RunOptions::snap_length, nb::arg().none())
      .def_rw("capture_buffer", &RunOptions::capture_buffer)
      .def_rw("promiscuous", &RunOptions::promiscuous)
      .def_rw("filter", &RunOptions::filter)
      .def_rw("count", &RunOptions::count, nb::arg().none())
      .def_rw("duration", &RunOptions::duration)
      .def_rw("start", &RunOptions::from)
      .def_rw("end", &RunOptions::to)
      .def_rw("memory", &RunOptions::memory)
      .def_rw("overflow", &RunOptions::overflow)
      .def_rw("keylog", &RunOptions::keylog)
      .def_rw("temp_dir", &RunOptions::temp_dir)
      .def_rw("threads", &RunOptions::threads)
      .def_rw("partial_file", &RunOptions::partial_file);
}

}  // namespace
}  // namespace tq

NB_MODULE(_engine, module) {
  using namespace tq;
  translate<UsageError>(module, "QueryError", PyExc_ValueError);
  translate<RunError>(module, "RunError", PyExc_RuntimeError);
  translate<ForeignFileError>(module, "ForeignFileError", nb::object(module.attr("RunError")).ptr());
  bind_options(module);
  nb::class_<Piece>(module, "Piece")
      .def_ro("path", &Piece::path)
      .def_ro("start", &Piece::from)
      .def_ro("end", &Piece::to)
      .def_ro("is_in_folder", &Piece::is_in_folder);
  module.def("list_pieces", &list_pieces);
  module.def("version", &version);
  nb::class_<Query>(module, "Query")
      .def(nb::init<const QueryOptions&>())
      .def("warnings", &Query::warnings)
      .def("splits_by_key", &Query::splits_by_key)
      .def("printed_results", [](const Query& query) {
        std::vector<std::string> names;
        for (const ResultInfo& result : query.results()) {
          if (result.path.empty()) names.push_back(result.name);
        }
        return names;
      });
  nb::class_<RunReport>(module, "RunReport")
      .def_ro("time_span", &RunReport::time_span)
      .def("is_incomplete", &RunReport::is_incomplete)
      .def("to_text", &RunReport::to_text)
      .def("to_json", &RunReport::to_json);
  nb::class_<Run>(module, "Run")
      .def("__init__", construct_run)
      .def("execute", &Run::execute, nb::call_guard<nb::gil_scoped_release>())
      .def("cancel", &Run::cancel)
      .def("report", &Run::report);
}

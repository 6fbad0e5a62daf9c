// The Python module: which instruction sets this processor has, and a call that runs a program without the GIL.
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <string.h>

#include "instructions.h"

#if defined(HAS_NEON_KERNELS) && defined(__linux__)
#include <sys/auxv.h>
#endif

enum { MOST_ARRAYS = 64 };

// The fastest comes first.
static const struct instruction_set *usable[3];
static int usable_count;

static void detect(void) {
  usable_count = 0;
#ifdef HAS_X86_KERNELS
  bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  bool avx512 =
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
#ifdef CIRCLETOOL_EMULATES_AVX512
  avx512 = true;
#endif
  if (avx2 && avx512) usable[usable_count++] = &circletool_avx512;
  if (avx2) usable[usable_count++] = &circletool_avx2;
#elif defined(HAS_NEON_KERNELS) && defined(__linux__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) usable[usable_count++] = &circletool_neon;
#elif defined(HAS_NEON_KERNELS)
  usable[usable_count++] = &circletool_neon;  // Every Arm Mac has the extension.
#endif
  usable[usable_count++] = &circletool_portable;
}

static PyObject *instruction_sets(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
  PyObject *list = PyList_New(usable_count);
  for (int i = 0; list && i < usable_count; i++) {
    const struct instruction_set *set = usable[i];
    PyObject *entry =
        Py_BuildValue("isiiii", i, set->name, set->lanes, set->dot_depth, set->padded_size, set->padded_offset);
    if (!entry || PyList_SetItem(list, i, entry) < 0) Py_CLEAR(list);
  }
  return list;
}

// Where an input or an output lies in the arena.
struct port {
  address location;
  word size;
};

// The words of a linked program: this header, the ports of the inputs and then of the outputs, and the code.
struct header {
  word instruction_set, input_count, port_count, length;
};

static bool run_samples(const struct header *header, const Py_buffer *views, Py_ssize_t samples) {
  const struct port *ports = (const struct port *)(header + 1);
  for (Py_ssize_t sample = 0; sample < samples; sample++) {
    word i = 0;
    for (; i < header->input_count; i++) {
      memcpy(AT(char, ports[i].location), (char *)views[i].buf + sample * ports[i].size, (size_t)ports[i].size);
    }
    if (!usable[header->instruction_set]->run((const word *)(ports + header->port_count), header->length)) return false;
    for (; i < header->port_count; i++) {
      memcpy((char *)views[i].buf + sample * ports[i].size, AT(char, ports[i].location), (size_t)ports[i].size);
    }
  }
  return true;
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
  if (count < 2) return PyErr_Format(PyExc_TypeError, "run takes a program, a number of samples and arrays");
  const struct header *header = (const struct header *)PyBytes_AsString(arguments[0]);
  const Py_ssize_t samples = header ? PyLong_AsSsize_t(arguments[1]) : -1;
  if (PyErr_Occurred()) return NULL;
  if (header->port_count != count - 2 || header->port_count > MOST_ARRAYS) {
    return PyErr_Format(PyExc_TypeError, "the program takes %d arrays", (int)header->port_count);
  }
  const struct port *ports = (const struct port *)(header + 1);
  Py_buffer views[MOST_ARRAYS];
  int held = 0;
  bool fits = true;
  while (fits && held < header->port_count) {
    int flags = held < header->input_count ? PyBUF_SIMPLE : PyBUF_WRITABLE;
    if (PyObject_GetBuffer(arguments[2 + held], &views[held], flags) < 0) break;
    fits = views[held].len == samples * ports[held].size;
    held++;
  }
  PyObject *result = NULL;
  if (!fits) {
    PyErr_Format(PyExc_AssertionError, "array %d has not the size that the program was linked for", held - 1);
  } else if (held == header->port_count) {
    PyThreadState *thread = PyEval_SaveThread();
    bool finished = run_samples(header, views, samples);
    PyEval_RestoreThread(thread);
    result = PyBool_FromLong(finished);
  }
  while (held) PyBuffer_Release(&views[--held]);
  return result;
}

// That of the sources, which setup.py gives. A build by hand has none.
#ifndef CHECKSUM
#define CHECKSUM 0
#endif

static PyObject *checksum(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
  return PyLong_FromUnsignedLong(CHECKSUM);
}

static PyMethodDef methods[] = {
    {"checksum", checksum, METH_NOARGS, NULL},
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_kernels", .m_size = -1,
                                        .m_methods = methods};

PyMODINIT_FUNC PyInit__kernels(void) {
  detect();
  return PyModule_Create(&definition);
}

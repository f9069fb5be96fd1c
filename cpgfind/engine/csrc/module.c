/* The Python binding: checks buffer sizes, releases the GIL, calls a kernel. See _core.pyi. */
#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "core.h"

/* Subnormal numbers are slow on x86, and too small to matter. */
#if defined(__x86_64__)
#include <xmmintrin.h>
static unsigned flush_subnormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
    return mode;
}
static void restore_subnormals(unsigned mode) { _mm_setcsr(mode); }
#else
static unsigned flush_subnormals(void) { return 0; }
static void restore_subnormals(unsigned mode) { (void)mode; }
#endif

#define RUN(statement)                        \
    Py_BEGIN_ALLOW_THREADS                    \
    unsigned mode = flush_subnormals();       \
    statement;                                \
    restore_subnormals(mode);                 \
    Py_END_ALLOW_THREADS

/* A buffer that is released when its variable goes out of scope. */
#define BUFFER(name) Py_buffer name __attribute__((cleanup(PyBuffer_Release))) = {0}
#define COUNT(buffer, type) ((size_t)(buffer).len / sizeof(type))

static const Backend *backends[3];
static int backend_count;

static bool require(bool condition, const char *message) {
    if (!condition) PyErr_SetString(PyExc_ValueError, message);
    return condition;
}

static int to_backend(PyObject *name, const Backend **backend) {
    for (int i = 0; PyUnicode_Check(name) && i < backend_count; i++)
        if (PyUnicode_CompareWithASCIIString(name, backends[i]->name) == 0) {
            *backend = backends[i];
            return 1;
        }
    return require(false, "this processor has no such backend");
}

typedef struct {
    const Backend *backend;
    Problem problem;
    Py_buffer table, symbols, before, after, evidence;
} Call;

static void release_call(Call *call) {
    Py_buffer *buffers[] = {&call->table, &call->symbols, &call->before, &call->after, &call->evidence};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) PyBuffer_Release(buffers[i]);
}

#define CALL(name) Call name __attribute__((cleanup(release_call))) = {0}

static bool parse_problem(PyObject *tuple, size_t element_size, Call *call) {
    int islands, maximise, two_groups;
    if (!PyArg_ParseTuple(tuple, "O&y*ippy*y*y*z*", to_backend, &call->backend, &call->table, &islands,
                          &maximise, &two_groups, &call->symbols, &call->before, &call->after,
                          &call->evidence))
        return false;
    size_t width = COUNT(call->before, double), length = COUNT(call->symbols, uint16_t);
    if (!require((width == 8 || width == 16) && call->after.len == call->before.len, "bad messages"))
        return false;
    ptrdiff_t rows = (ptrdiff_t)(call->table.len / (element_size * width)) - (ptrdiff_t)HEAD_ROWS(width);
    call->problem = (Problem){call->table.buf, width, islands, rows - 1, call->symbols.buf, length,
                              call->before.buf, call->after.buf, call->evidence.buf, maximise, two_groups};
    return require(rows > 0 && rows <= BLANK + 1 && !(rows & (rows - 1)), "bad table") &&
           require(islands > 0 && (size_t)islands < width, "bad number of island states") &&
           require(!call->evidence.buf || COUNT(call->evidence, float) == length, "bad evidence");
}

static bool check_workspace(const Call *call, const Py_buffer *workspace) {
    const Problem *problem = &call->problem;
    size_t needed = call->backend->workspace_size(problem->length, problem->width, problem->islands);
    return require((size_t)workspace->len >= needed, "workspace too small");
}

static PyObject *py_workspace_size(PyObject *module, PyObject *args) {
    const Backend *backend;
    Py_ssize_t length;
    int width, islands;
    if (!PyArg_ParseTuple(args, "O&nii", to_backend, &backend, &length, &width, &islands)) return NULL;
    return PyLong_FromSize_t(backend->workspace_size(length, width, islands));
}

static PyObject *py_track(PyObject *module, PyObject *args) {
    PyObject *problem;
    int on_lanes;
    CALL(call);
    BUFFER(workspace);
    BUFFER(track);
    if (!PyArg_ParseTuple(args, "O!pw*w*", &PyTuple_Type, &problem, &on_lanes, &workspace, &track) ||
        !parse_problem(problem, on_lanes ? sizeof(float) : sizeof(double), &call) ||
        !check_workspace(&call, &workspace) ||
        !require(COUNT(track, float) == call.problem.length, "bad track"))
        return NULL;
    bool (*kernel)(const Problem *, void *, float *) =
        !on_lanes               ? call.backend->serial_track
        : call.problem.maximise ? call.backend->lanes_viterbi
                                : call.backend->lanes_posterior;
    bool succeeded;
    RUN(succeeded = kernel(&call.problem, workspace.buf, track.buf))
    return PyBool_FromLong(succeeded);
}

static PyObject *py_counts(PyObject *module, PyObject *args) {
    PyObject *problem;
    CALL(call);
    BUFFER(workspace);
    BUFFER(counts);
    if (!PyArg_ParseTuple(args, "O!w*w*", &PyTuple_Type, &problem, &workspace, &counts) ||
        !parse_problem(problem, sizeof(double), &call) || !check_workspace(&call, &workspace) ||
        !require(counts.len == call.table.len, "bad counts"))
        return NULL;
    double log_sum;
    RUN(log_sum = call.backend->counts(&call.problem, workspace.buf, counts.buf))
    return PyFloat_FromDouble(log_sum);
}

static PyObject *py_transfer(PyObject *module, PyObject *args) {
    PyObject *problem;
    int backwards;
    double tolerance;
    CALL(call);
    BUFFER(matrix);
    if (!PyArg_ParseTuple(args, "O!pdw*", &PyTuple_Type, &problem, &backwards, &tolerance, &matrix) ||
        !parse_problem(problem, sizeof(double), &call) ||
        !require(matrix.len == call.before.len * call.problem.width, "bad matrix"))
        return NULL;
    ptrdiff_t steps;
    RUN(steps = call.backend->transfer(&call.problem, backwards, tolerance, matrix.buf))
    return PyLong_FromSsize_t(steps);
}

/* Spans are pairs of int64; each must lie within `length`, and has `columns` results. */
static bool check_spans(const Py_buffer *spans, size_t length, const Py_buffer *out, size_t columns) {
    const int64_t *ends = spans->buf;
    size_t count = COUNT(*spans, int64_t) / 2;
    bool valid = COUNT(*out, double) == count * columns;
    for (size_t i = 0; i < count; i++)
        valid &= 0 <= ends[2 * i] && ends[2 * i] <= ends[2 * i + 1] && (size_t)ends[2 * i + 1] <= length;
    return require(valid, "bad spans");
}

static PyObject *py_path_sums(PyObject *module, PyObject *args) {
    PyObject *problem;
    CALL(call);
    BUFFER(spans);
    BUFFER(out);
    if (!PyArg_ParseTuple(args, "O!y*w*", &PyTuple_Type, &problem, &spans, &out) ||
        !parse_problem(problem, sizeof(double), &call) ||
        !check_spans(&spans, call.problem.length, &out, 1))
        return NULL;
    const int64_t *ends = spans.buf;
    RUN(for (size_t i = 0; i < COUNT(out, double); i++) {
        Problem part = call.problem;
        part.symbols += ends[2 * i];
        part.length = ends[2 * i + 1] - ends[2 * i];
        if (part.evidence) part.evidence += ends[2 * i];
        ((double *)out.buf)[i] = call.backend->path_sum(&part);
    })
    Py_RETURN_NONE;
}

static PyObject *py_symbols(PyObject *module, PyObject *args) {
    const Backend *backend;
    int kmer, min_gap;
    BUFFER(codes);
    BUFFER(out);
    if (!PyArg_ParseTuple(args, "O&y*iiw*", to_backend, &backend, &codes, &kmer, &min_gap, &out) ||
        !require((size_t)codes.len == COUNT(out, uint16_t) + 2 * MARGIN, "bad codes") ||
        !require(kmer > 0 && kmer <= MAX_KMER && min_gap > 0 && min_gap <= MARGIN, "bad length"))
        return NULL;
    const uint8_t *first = (const uint8_t *)codes.buf + MARGIN;
    RUN(backend->symbols(first, COUNT(out, uint16_t), kmer, min_gap, out.buf))
    Py_RETURN_NONE;
}

static PyObject *py_crossings(PyObject *module, PyObject *args) {
    const Backend *backend;
    float threshold;
    BUFFER(track);
    BUFFER(out);
    if (!PyArg_ParseTuple(args, "O&y*fw*", to_backend, &backend, &track, &threshold, &out) ||
        !require(COUNT(out, int64_t) > COUNT(track, float), "no room for the crossings"))
        return NULL;
    size_t count;
    RUN(count = backend->crossings(track.buf, COUNT(track, float), threshold, out.buf))
    return PyLong_FromSize_t(count);
}

static PyObject *py_tally(PyObject *module, PyObject *args) {
    const Backend *backend;
    BUFFER(codes);
    BUFFER(symbols);
    BUFFER(posterior);
    BUFFER(spans);
    BUFFER(out);
    if (!PyArg_ParseTuple(args, "O&y*y*y*y*w*", to_backend, &backend, &codes, &symbols, &posterior,
                          &spans, &out))
        return NULL;
    size_t length = COUNT(symbols, uint16_t);
    if (!require((size_t)codes.len == length + 2 * MARGIN && COUNT(posterior, float) == length,
                 "lengths differ") ||
        !check_spans(&spans, length, &out, TALLY_COLUMNS))
        return NULL;
    const int64_t *ends = spans.buf;
    RUN(for (size_t i = 0; i < COUNT(out, double) / TALLY_COLUMNS; i++)
            backend->tally((const uint8_t *)codes.buf + MARGIN, symbols.buf, posterior.buf, ends[2 * i],
                           ends[2 * i + 1], (double *)out.buf + i * TALLY_COLUMNS))
    Py_RETURN_NONE;
}

static PyObject *py_backends(PyObject *module, PyObject *unused) {
    PyObject *names = PyTuple_New(backend_count);
    for (int i = 0; names && i < backend_count; i++) {
        PyObject *name = PyUnicode_FromString(backends[i]->name);
        if (!name || PyTuple_SetItem(names, i, name) < 0) Py_CLEAR(names);
    }
    return names;
}

static PyMethodDef methods[] = {
    {"backends", py_backends, METH_NOARGS, NULL},
    {"workspace_size", py_workspace_size, METH_VARARGS, NULL},
    {"symbols", py_symbols, METH_VARARGS, NULL},
    {"crossings", py_crossings, METH_VARARGS, NULL},
    {"tally", py_tally, METH_VARARGS, NULL},
    {"track", py_track, METH_VARARGS, NULL},
    {"counts", py_counts, METH_VARARGS, NULL},
    {"path_sums", py_path_sums, METH_VARARGS, NULL},
    {"transfer", py_transfer, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_core", .m_size = -1,
                                        .m_methods = methods};

PyMODINIT_FUNC PyInit__core(void) {
    backend_count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        backends[backend_count++] = &avx512_backend;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        backends[backend_count++] = &avx2_backend;
#endif
    backends[backend_count++] = &baseline_backend;

    PyObject *module = PyModule_Create(&definition);
    PyObject *two_groups = PyLong_FromUnsignedLongLong(TWO_GROUPS);
    if (module && (PyModule_AddObjectRef(module, "TWO_GROUPS", two_groups) ||
                   PyModule_AddIntMacro(module, BLANK) || PyModule_AddIntMacro(module, GAP) ||
                   PyModule_AddIntMacro(module, LAST) || PyModule_AddIntMacro(module, MARGIN) ||
                   PyModule_AddIntMacro(module, LANE_GRAIN) ||
                   PyModule_AddIntMacro(module, TALLY_COLUMNS)))
        Py_CLEAR(module);
    Py_XDECREF(two_groups);
    return module;
}

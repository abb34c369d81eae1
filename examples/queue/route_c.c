/* The queueing simulator in C. Its arrays are contiguous float64, but for `chosen`, int64. */

#include <fastbandit.h>
#include <math.h>
#include <stdint.h>

enum { MAX_SERVERS = 64 };

static const fastbandit_api *fb;

/* Returns how many jobs were in time, or an error code. */
static ptrdiff_t simulate(fastbandit_agent *agent, const double *speeds, const double *arrivals,
                          const double *sizes, double deadline, int64_t *chosen, ptrdiff_t jobs) {
    double free_at[MAX_SERVERS] = {0};
    ptrdiff_t in_time = 0;
    for (ptrdiff_t job = 0; job < jobs; job++) {
        ptrdiff_t server = chosen[job] = fb->select(agent);
        if (server < 0) return server;
        free_at[server] = fmax(free_at[server], arrivals[job]) + sizes[job] / speeds[server];
        int met = free_at[server] - arrivals[job] <= deadline;
        int code = fb->update(agent, server, met);
        if (code < 0) return code;
        in_time += met;
    }
    return in_time;
}

static PyObject *route(PyObject *module, PyObject *args) {
    PyObject *object;
    Py_buffer speeds, arrivals, sizes, chosen;
    double deadline;
    ptrdiff_t result = FASTBANDIT_BAD_SHAPE;
    if (!PyArg_ParseTuple(args, "Oy*y*y*dw*", &object, &speeds, &arrivals, &sizes, &deadline, &chosen))
        return NULL;

    fastbandit_agent *agent = fb->agent(object);
    if (agent != NULL && fb->n_arms(agent) == speeds.len / 8 && speeds.len / 8 <= MAX_SERVERS
        && sizes.len == arrivals.len && chosen.len == arrivals.len) {
        Py_BEGIN_ALLOW_THREADS
        result = simulate(agent, speeds.buf, arrivals.buf, sizes.buf, deadline, chosen.buf,
                          arrivals.len / 8);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&speeds);
    PyBuffer_Release(&arrivals);
    PyBuffer_Release(&sizes);
    PyBuffer_Release(&chosen);
    if (agent == NULL) return NULL;
    if (result < 0) return PyErr_Format(PyExc_ValueError, "%s", fb->message((int) result));
    return PyLong_FromSsize_t(result);
}

static PyMethodDef methods[] = {{"route", route, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "route_c", NULL, -1, methods};

PyMODINIT_FUNC PyInit_route_c(void) {
    fb = fastbandit_import();
    return fb == NULL ? NULL : PyModule_Create(&definition);
}

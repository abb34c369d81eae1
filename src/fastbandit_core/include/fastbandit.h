/* Calling fastbandit's agents from a C or C++ extension module. Nothing needs linking.
 *
 *     const fastbandit_api *fb = fastbandit_import();      once, as your module starts
 *     fastbandit_agent *agent = fb->agent(object);         with the GIL
 *     ptrdiff_t arm = fb->select(agent);                   with or without it
 *     fb->update(agent, arm, reward);
 *
 * Arms are positions, 0 to n_arms - 1, whatever their labels. A call that fails returns a negative
 * code and changes nothing. While one thread uses an agent without the GIL, no other may touch it.
 */
#ifndef FASTBANDIT_H
#define FASTBANDIT_H

#include <Python.h>
#include <stddef.h>

/* Raised whenever the table below changes. */
#define FASTBANDIT_API_VERSION 1
#define FASTBANDIT_CAPSULE "fastbandit_core.embedding.api"

enum {
    FASTBANDIT_NULL_POINTER = -1,
    FASTBANDIT_WRONG_KIND = -2, /* the call is not one for this kind of agent */
    FASTBANDIT_BAD_ARM = -3,
    FASTBANDIT_BAD_REWARD = -4,
    FASTBANDIT_BAD_SHAPE = -5,
    FASTBANDIT_BAD_FEATURES = -6,
    FASTBANDIT_REFUSED = -7
};

typedef struct fastbandit_agent fastbandit_agent;

typedef struct {
    int version; /* first in every version */

    /* The handle of a Python agent, good for as long as you hold a reference to that object; or
     * NULL, with an exception set. This call alone needs the GIL. */
    fastbandit_agent *(*agent)(PyObject *object);
    const char *(*message)(int code);

    ptrdiff_t (*n_arms)(fastbandit_agent *agent); /* 0 if each round brings its own options */
    ptrdiff_t (*dim)(fastbandit_agent *agent);    /* 0 for plain arms */

    /* Plain arms. */
    ptrdiff_t (*select)(fastbandit_agent *agent);
    int (*update)(fastbandit_agent *agent, ptrdiff_t arm, double reward);
    int (*done)(fastbandit_agent *agent); /* 1 once a best-arm agent has its answer, else 0 */
    ptrdiff_t (*recommend)(fastbandit_agent *agent);

    /* Features, row-major. A linear agent takes one row per option and then the chosen row, and
     * ignores `arm`. PerArm takes one row, its context, in both calls. */
    ptrdiff_t (*select_features)(
        fastbandit_agent *agent, const double *features, ptrdiff_t n_rows, ptrdiff_t dim);
    int (*update_features)(
        fastbandit_agent *agent, ptrdiff_t arm, const double *row, ptrdiff_t dim, double reward);
} fastbandit_api;

/* The table; or NULL, with an ImportError set. Needs the GIL. */
static inline const fastbandit_api *fastbandit_import(void) {
    const fastbandit_api *api;
    PyObject *module = PyImport_ImportModule("fastbandit_core.embedding");
    if (module == NULL) return NULL;
    api = (const fastbandit_api *) PyCapsule_Import(FASTBANDIT_CAPSULE, 0);
    Py_DECREF(module);
    if (api != NULL && api->version != FASTBANDIT_API_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "this module was built for version %d of fastbandit's C interface, but the "
                     "installed fastbandit has version %d: rebuild it",
                     FASTBANDIT_API_VERSION, api->version);
        return NULL;
    }
    return api;
}

#endif

/* An outside module that is both C and C++, called through ctypes. See callers.py. */

#include <fastbandit.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

static const fastbandit_api *fb;

int start(void) { return (fb = fastbandit_import()) != NULL; }
fastbandit_agent *open_agent(PyObject *object) { return fb->agent(object); }

ptrdiff_t plain(fastbandit_agent *agent, const double *means, const double *flips, int64_t *arms,
                ptrdiff_t rounds) {
    for (ptrdiff_t i = 0; i < rounds && !fb->done(agent); i++) {
        ptrdiff_t arm = arms[i] = fb->select(agent);
        fb->update(agent, arm, flips[i] < means[arm]);
    }
    return fb->done(agent) ? fb->recommend(agent) : -1;
}

void linear(fastbandit_agent *agent, const double *features, const double *means,
            const double *flips, int64_t *arms, ptrdiff_t rounds, ptrdiff_t n_rows) {
    ptrdiff_t dim = fb->dim(agent);
    for (ptrdiff_t i = 0; i < rounds; i++) {
        ptrdiff_t arm = arms[i] = fb->select_features(agent, features, n_rows, dim);
        fb->update_features(agent, arm, features + arm % n_rows * dim, dim, flips[i] < means[arm]);
    }
}

ptrdiff_t try_select(fastbandit_agent *agent) { return fb->select(agent); }

ptrdiff_t try_update(fastbandit_agent *agent, ptrdiff_t arm, double reward) {
    return fb->update(agent, arm, reward);
}

ptrdiff_t try_select_features(fastbandit_agent *agent, const double *rows, ptrdiff_t n, ptrdiff_t dim) {
    return fb->select_features(agent, rows, n, dim);
}

ptrdiff_t try_update_features(fastbandit_agent *agent, ptrdiff_t arm, const double *row,
                              ptrdiff_t dim, double reward) {
    return fb->update_features(agent, arm, row, dim, reward);
}

#ifdef __cplusplus
}
#endif

/* This holds every kernel, in plain C. It is compiled once for each instruction set. */

#include "random.h"
#include "tuning.h"
#include "packs.h"
#include "linear.h"
#include "fold.h"
#include "products.h"
#include "finite.h"
#include "neural.h"

static const Kernels table = {
    .uniforms = uniforms,
    .exponentials = exponentials,
    .normals = normals,
    .gamma_trials = gamma_trials,
    .exps = exps,
    .panel_sums = panel_sums,
    .step_density = step_density,
    .replace_cdf = replace_cdf,
    .row_dots = row_dots,
    .table_dots = table_dots,
    .row_squares = row_squares,
    .add_rows = add_rows,
    .add_outer = add_outer,
    .all_within = all_within,
    .find_top = find_top,
    .ud_update = ud_update,
    .ud_draw = ud_draw,
    .scaled_dot = scaled_dot,
    .ud_variance = ud_variance,
    .ud_variances = ud_variances,
    .fold_rows = fold_rows,
    .count_features = count_features,
    .add_cross = add_cross,
    .product = product,
    .upper_product = upper_product,
    .lane_argmax = lane_argmax,
    .add_squares = add_squares,
    .matern = matern,
    .standardise = standardise,
};

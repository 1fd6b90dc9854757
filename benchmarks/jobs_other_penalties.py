"""The group and multi-task lasso, MCP, the Dantzig selector, and bounds."""

import numpy as np
from job import Job, standardise
from jobs_penalised import grid, ours

GROUP, RESPONSES, GAMMA = 5, 5, 3.0


def down_from(top, X, wide_end=1e-2):
    return top * np.geomspace(1, 1e-4 if len(X) > X.shape[1] else wide_end, 100)


def gradients(X, y, path):
    """The standardised coefficients and their gradients, with the columns as the last axis."""
    Z, b = standardise(X), path.coef * X.std(axis=0)
    return b, ((y - y.mean(axis=0)).T - b @ Z.T) @ Z / len(X)


def block_violation(b, gradient, weights):
    """For (fits, groups, members), relative to each fit's penalty."""
    sizes, weights = np.linalg.norm(b, axis=2, keepdims=True), weights[:, None, None]
    left = np.linalg.norm(gradient / weights - b / np.where(sizes, sizes, 1), axis=2)
    return (left - (sizes[..., 0] == 0)).max()


def group_grid(X, y):
    products = ((y - y.mean()) @ standardise(X) / len(y)).reshape(-1, GROUP)
    return down_from(np.linalg.norm(products, axis=1).max() / np.sqrt(GROUP), X)


def group_lasso(X, y):
    return ours("GroupLasso", "path", feature_groups=np.arange(X.shape[1]) // GROUP)(X, y)


def adelie_groups(X, y):
    import adelie

    options = {"lmda_path": group_grid(X, y), "early_exit": False, "progress_bar": False}
    starts, loss = np.arange(0, X.shape[1], GROUP), adelie.glm.gaussian(y)
    return lambda: adelie.grpnet(np.asfortranarray(standardise(X)), loss, groups=starts, **options)


def group_violation(X, y, path):
    b, gradient = (each.reshape(len(path), -1, GROUP) for each in gradients(X, y, path))
    return block_violation(b, gradient, np.sqrt(GROUP) * path.values)


def responses(X, y):
    """Multiples of y, each with noise of its own. R repeats the recipe."""
    rows, k = np.arange(1, len(y) + 1)[:, None], np.arange(1, RESPONSES + 1)
    return y[:, None] * np.cos(k) + y.std() * np.sin(rows**2 * k)


def task_grid(X, y):
    Y = responses(X, y)
    return down_from(
        np.linalg.norm((Y - Y.mean(axis=0)).T @ standardise(X), axis=0).max() / len(y), X
    )


def multi_task(X, y):
    return ours("MultiTaskLasso", "path")(X, responses(X, y))


def adelie_tasks(X, y):
    import adelie

    loss = adelie.glm.multigaussian(np.ascontiguousarray(responses(X, y)))
    # Its loss is a mean over the responses.
    options = {"lmda_path": task_grid(X, y) / RESPONSES, "penalty": np.ones(X.shape[1])}
    options |= {"early_exit": False, "progress_bar": False}
    return lambda: adelie.grpnet(np.asfortranarray(standardise(X)), loss, **options)


GLMNET_TASKS = (
    f"k <- 1:{RESPONSES}; "
    "Y <- outer(y, cos(k)) + sqrt(mean((y - mean(y))^2)) * sin(outer(seq_along(y)^2, k)); "
    'glmnet::glmnet(X, Y, family = "mgaussian", lambda = grid)'
)


def task_violation(X, y, path):
    b, gradient = gradients(X, responses(X, y), path)
    return block_violation(b.mT, gradient.mT, path.values)


def skglm_mcp(X, y):
    from skglm import MCPRegression

    model, alphas = (
        MCPRegression(gamma=GAMMA, fit_intercept=False),
        down_from(grid(X, y)[0], X, 0.05),
    )
    return lambda: model.path(np.asfortranarray(standardise(X)), y - y.mean(), alphas)


def mcp_violation(X, y, path):
    (b, gradient), alphas = gradients(X, y, path), path.values[:, None]
    slope = np.maximum(alphas - np.abs(b) / GAMMA, 0)
    return ((np.abs(gradient - slope * np.sign(b)) - slope * (b == 0)) / alphas).max()


def linear_programmes(X, y):
    from scipy.optimize import linprog

    def call():
        Z = standardise(X)
        gram, target = Z.T @ Z / len(y), (y - y.mean()) @ Z / len(y)
        rows, costs = np.block([[gram, -gram], [-gram, gram]]), np.ones(2 * len(gram))
        return [linprog(costs, rows, np.append(a + target, a - target)) for a in grid(X, y)]

    return call


def infeasibility(X, y, path):
    return (np.abs(gradients(X, y, path)[1]).max(axis=1) / path.values - 1).max()


def non_negative(X, y):
    from sklearn.linear_model import LinearRegression

    return lambda: LinearRegression(positive=True).fit(X, y)


def bound_violation(X, y, model):
    Z = standardise(X)
    gradient = (y - model.predict(X)) @ Z
    return np.where(model.coef_ > 0, np.abs(gradient), gradient).max() / np.abs(y @ Z).max()


GROUPS = group_lasso, {"adelie": adelie_groups}, group_violation, "violation"
TASKS = multi_task, {"glmnet": GLMNET_TASKS, "adelie": adelie_tasks}, task_violation, "violation"
MCP = ours("MCP", "path", gamma=GAMMA), {"skglm": skglm_mcp}, mcp_violation, "violation"
DANTZIG = ours("Dantzig", "path"), {"linprog": linear_programmes}, infeasibility, "violation"
NNLS = ours("LeastSquares", "fit", bounds=(0, None)), {"LinearRegression": non_negative}

JOBS = [
    *(Job("Group lasso path", *row, *GROUPS) for row in {"tall": 20, "mid": 3, "wide": 3}.items()),
    *(Job("MCP path", *row, *MCP) for row in {"tall": 50, "mid": 10, "wide": 12}.items()),
    *(
        Job("Multi-task lasso path", *row, *TASKS, task_grid)
        for row in {"mid": 10, "wide": 3}.items()
    ),
    Job("Dantzig path", "small", 2, *DANTZIG),
    Job("Non-negative least squares", "mid", 2, *NNLS, bound_violation, "violation"),
]

"""Every study and verb, at a usual size and ten times that: first call, repeat and peak memory.

Each case runs in a fresh process on fresh random data. A first call includes importing `jeffreys`.
Usage: everything.py [text that a case's name must contain]
"""

import json
import subprocess
import sys

from timing import ENVIRONMENT, python, readable

# Makes the data. `frame` loads pandas, which a user who has a frame has already paid for.
PRELUDE = """
import json, resource, time
import numpy as np
rng = np.random.default_rng()
x, y = rng.normal([[0.3], [0]], 1, (2, n))
def frame(p):
    import pandas as pd
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    a, b, subject = (each[:n] for each in np.indices((n // 6 + 1, 2, 3)).reshape(3, -1)[[1, 2, 0]])
    linear = 0.5 * data.x0 + 0.3 * data.x1
    if p > 2:
        return data.assign(y=rng.poisson(np.exp(linear)))
    return data.assign(y=linear + 0.4 * a + x, a=a.astype(str), b=b.astype(str), id=subject.astype(str))
"""
MEASURE = """
times = []
while len(times) < 2 or sum(times[1:]) < 0.2:
    start = time.perf_counter()
    import jeffreys as jf
    {call}
    times.append(time.perf_counter() - start)
print(json.dumps([times[0], min(times[1:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))
"""
STUDIES = {
    "t test": ("jf.TTest(x, y)", ""),
    "proportion": ("jf.Binomial.from_outcomes(x > 0)", ""),
    "correlation": ("jf.Correlation(x, x + 3 * y)", ""),
    "rate": ("jf.PoissonRate(rng.poisson(n), n)", ""),
    "table": ("jf.Contingency(rng.poisson(n / 4, (3, 4)), fixed='rows')", ""),
    "regression": ("jf.Regression('y ~ .', data)", "data = frame(12)"),
    "ANOVA": ("jf.Anova('y ~ a * b', data)", "data = frame(2)"),
    "repeated measures": ("jf.Anova('y ~ a * b', data, random=['id'])", "data = frame(2)"),
    "GLM": ("jf.GLM('y ~ .', data, family='poisson')", "data = frame(5)"),
}
VERBS = {
    "bayes_factor": ("jf.bayes_factor({}).bf10", STUDIES),
    "by the bridge": ("jf.bayes_factor({}, method='bridge').bf10", STUDIES),
    "posterior": ("jf.posterior({}).interval()", ["t test", "correlation", "regression"]),
    "robustness": ("jf.robustness({})", ["t test", "correlation", "table", "regression"]),
    "sequential": ("jf.sequential({})", ["t test", "proportion", "correlation", "regression"]),
    "informed sequential": ("jf.sequential({}, jf.StudentT(0.35, 0.1, 3).greater())", ["t test"]),
    "compare": ("repr(jf.compare({}, dict(a=jf.PeriPointNull(0.05), b=jf.Cauchy())))", ["t test"]),
    "replication": ("jf.replication({0}, {0}).bf10", ["t test"]),
    "max_bayes_factor": ("jf.max_bayes_factor({}).bf10", ["t test"]),
    "average": ("jf.average({}).summary()", ["regression", "ANOVA", "repeated measures", "GLM"]),
}
CASES = {
    f"{verb}, {study}": (call.format(STUDIES[study][0]), STUDIES[study][1])
    for verb, (call, studies) in VERBS.items()
    for study in studies
} | {
    "sampling_distribution": ("jf.sampling_distribution(jf.TTest, effect=0.3, n=n).quantile(0.1)", ""),
    "sample_size": ("jf.sample_size(jf.TTest, effect=4 / n**0.5).n", ""),
    "sequential_design": ("jf.sequential_design(jf.TTest, 4 / n**0.5, max_n=n)", ""),
}
USUAL = 120


def measure(call, setup, n):
    code = f"n = {n}\n{PRELUDE}\n{setup}\n{MEASURE.format(call=call)}"
    done = subprocess.run(python(code), check=True, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT)
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    print(f"\n### Every study and verb, at n = {USUAL} and {10 * USUAL:,}\n")
    print("| Case | First call | Repeat | Peak MB | First, 10 n | Repeat, 10 n | Peak MB, 10 n |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (call, setup) in CASES.items():
        if "".join(sys.argv[1:]) in name:
            results = [measure(call, setup, n) for n in (USUAL, 10 * USUAL)]
            cells = [
                f"{readable(first)} | {readable(repeat)} | {peak:.0f}" for first, repeat, peak in results
            ]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)

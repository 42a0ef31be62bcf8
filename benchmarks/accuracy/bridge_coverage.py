"""How often the error that `from_draws` reports covers the truth."""

import numpy as np
from benchmarks.tables import header, row
from benchmarks.timing.bridge import chosen_targets, ours

if __name__ == "__main__":
    print(header("Target", "Use", "Dimensions", "Runs", "Covered", "Reliable", "Largest gap / error", text=2))
    everything = []
    for target, use, runs in chosen_targets(__doc__, most=60, least=30):
        gaps, errors, reliable, _ = ours(target, runs)
        everything.extend(covered := np.abs(gaps) <= 1.96 * errors)
        cells = f"{covered.mean():.1%}", f"{reliable.mean():.0%}", f"{np.abs(gaps / errors).max():.1f}"
        print(row(target.name, use, target.size, runs, *cells), flush=True)
    print(f"\n±1.96 errors covered the truth in {np.mean(everything):.1%} of {len(everything)} runs.")

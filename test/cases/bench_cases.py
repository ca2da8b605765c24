"""Seeded results for the benchmark's comparison: 100 wall times and 84 times on the device."""

import math
import random


def run(seed, list_fill=1.0, wall=1.0):
    """`list_fill` scales the fill stage of one list case, and `wall` one wall time."""
    chance, results = random.Random(seed), []

    def samples(centre, drift, scatter):
        centre *= math.exp(chance.gauss(0, drift))
        stalls = [chance.choice([1] * 19 + [1 + 10 * scatter]) for _ in range(5)]
        return [centre * stall * math.exp(chance.gauss(0, scatter)) for stall in stalls]

    for n in range(100):
        # Two processes differ by 2 to 15% at the 90th percentile.
        times = samples(0.05 * (wall if n == 0 else 1), 0.009 + 0.055 * n / 99, 0.02 + n % 7 / 100)
        results.append({"case": "needle", "data": f"set {n}", "samples": times})
    for n in range(84):
        centres = {"decompress": 4, "size": 2, "fill": 3 * (list_fill if n == 0 else 1)}
        stages = {stage: samples(ms, 0.004, 0.004) for stage, ms in centres.items()}
        times = [sum(each) / 1000 for each in zip(*stages.values(), strict=True)]
        result = {"case": "matrix_device", "data": f"list {n}", "samples": times}
        results.append({**result, "stage_samples": stages})
    results = [{**result, "engine": "gpu", "rows": 1} for result in results]
    return {"machine": {"gpu": "A"}, "scale": 1.0, "results": results}

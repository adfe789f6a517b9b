"""Times one side of one job on every shape that it takes, and prints the seconds as JSON."""

import json
import sys
import warnings

from benchmarks.measuring import time_and_memory
from benchmarks.survey.cases import SHAPES, make
from benchmarks.survey.jobs import JOBS

warnings.simplefilter("ignore")
job = JOBS[sys.argv[1]]
call = getattr(job, sys.argv[2])
seconds = {}
for name, shape in SHAPES.items():
    if shape.n_rows <= job.most_rows and name not in job.skipped:
        call(make(shape._replace(n_rows=min(shape.n_rows, 400), n_columns=10)))
        case = make(shape)
        if job.is_prepared:
            call(case)
        seconds[name] = time_and_memory(lambda case=case: call(case))["fit"]
print(json.dumps(seconds))

"""Makes jobs of the functions in json_jobs.py."""
import brood
import json_jobs

for function in json_jobs.JOBS:
    brood.job(function)

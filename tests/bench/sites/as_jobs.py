"""Makes jobs of the functions in json_jobs.py."""
import brood
import json_jobs

for function in json_jobs.greet, json_jobs.length, json_jobs.count, json_jobs.records:
    brood.job(function)

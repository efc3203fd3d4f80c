"""A role for a job of your own. `job.py` has the types of its input and output."""

from job import Input, Output, sample_output

from remit import Brief


def work(brief: Brief) -> Output:
    return run(brief.input)


def run(given: Input) -> Output:
    # Do the work here, and return its output in place of the sample.
    return sample_output()

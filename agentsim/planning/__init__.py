"""Plans answer one question from many runs: capacity, compare, recommend, sweep, bench and validate.

`runner.run_plan` carries out a `Planner`, whose runs all go through one `RunExecutor`. Each plan's folder has
its search in search.py, the types of its JSON in result.py, and its words and charts in report.py.
"""

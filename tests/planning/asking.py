"""Plans made in this process."""

from agentsim.planning.executor import RunExecutor
from agentsim.planning.report import as_blocks, as_page
from agentsim.planning.runner import report, run_plan
from agentsim.records.files import to_plain
from agentsim.runtime.run import play


def planned(planner, executor=None, out=None, header=None):
    """Every plan must be able to say its answer, and to draw its page."""
    plan = run_plan(planner, executor or RunExecutor(), out, header, saving=out is not None).plan
    first, *_ = as_blocks(plan, report(plan))
    assert first.text == plan.answer == page_of(plan).answer
    return plan


def answered(*arguments, **keywords):
    """Returns the plan as its JSON holds it."""
    return to_plain(planned(*arguments, **keywords))


def page_of(plan):
    return as_page(plan, report(plan))


def result_of(experiment):
    return play(experiment.setup().prepared()).result

"""Plans made in this process."""

from agentsim.planning.asking import ask
from agentsim.records.files import to_plain


def answered(question, series=None, out=None):
    """As its JSON holds it. Every plan must be able to say its answer, and to draw its page."""
    plan = ask(question, series, out, saving=out is not None).plan
    first, *_ = plan.blocks()
    assert first.text == plan.answer == plan.page().answer
    return to_plain(plan)

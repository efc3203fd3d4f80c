"""A lead: has the ticket researched, coded, reviewed and landed."""

from remit import Brief, Json, Order, Shepherd, delegate


def work(brief: Brief) -> Json:
    finding = delegate.run(Order("research", brief.goal)).output
    shepherd = Shepherd()
    shepherd.follow(delegate.assign(Order("code", brief.goal, finding)))
    [change] = shepherd
    if change.failure:
        raise change.failure
    return change.output

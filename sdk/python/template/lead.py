"""A lead: orders research and then a change, and takes the change through review until it lands."""

from remit import Brief, Json, Order, Shepherd, delegate


def work(brief: Brief) -> Json:
    finding = delegate.run(Order("research", brief.goal)).output
    # The shepherd orders reviews, sends a rejected change back, and asks for an approved one to land.
    shepherd = Shepherd()
    shepherd.follow(delegate.assign(Order("code", brief.goal, finding)))
    # Iterating waits until each followed change has landed or failed.
    [change] = shepherd
    if change.failure:
        raise change.failure
    return change.output

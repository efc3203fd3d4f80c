"""Fines and shelves."""

GRACE_DAYS = 2


def days_late(due: int, returned: int) -> int:
    return max(0, returned - due)


def fine(due: int, returned: int, rate: int, cap: int) -> int:
    late = days_late(due, returned)
    if late <= GRACE_DAYS:
        return 0
    return min(late * rate, cap)


def shelves(books: int, per_shelf: int) -> int:
    count = 0
    while books > 0:
        books -= per_shelf
        count += 1
    return count

from library.loans import fine, shelves


def test_no_fine_within_the_grace_period():
    assert fine(10, 12, 50, 400) == 0
    assert fine(10, 5, 50, 400) == 0


def test_a_fine_counts_every_late_day():
    assert fine(10, 13, 50, 400) == 150


def test_a_fine_is_capped():
    assert fine(10, 40, 50, 400) == 400


class TestShelves:
    def test_full_shelves(self):
        assert shelves(20, 10) == 2
        assert shelves(0, 10) == 0

    def test_a_last_shelf_with_one_book(self):
        assert shelves(21, 10) == 3

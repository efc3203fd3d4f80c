#[test]
fn reaching_the_mark_is_a_flood() {
    assert_eq!(tide::floods(&[1, 5, 5, 2, 7, 8], 5), 2);
}

#[test]
fn an_ebb_is_none() {
    assert_eq!(tide::floods(&[9, 5, 1], 5), 0);
}

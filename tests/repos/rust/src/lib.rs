/// The difference between the highest and the lowest reading.
///
/// ```
/// assert_eq!(tide::range(&[2, 9, 4]), 7);
/// ```
pub fn range(readings: &[i32]) -> i32 {
    let high = readings.iter().max().unwrap_or(&0);
    let low = readings.iter().min().unwrap_or(&0);
    high - low
}

/// How often the water goes from below `mark` to at or above it.
pub fn floods(readings: &[i32], mark: i32) -> usize {
    readings.windows(2).filter(|pair| pair[0] < mark && pair[1] >= mark).count()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_readings_have_no_range() {
        assert_eq!(super::range(&[]), 0);
    }
}

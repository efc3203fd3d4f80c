// Package meter prices a ride, in cents.
package meter

// Fare is a flag fall, and a rate for each kilometre after the first two.
func Fare(kilometres int) int {
	if kilometres <= 2 {
		return 350
	}
	return 350 + (kilometres-2)*120
}

// Share is what each rider pays, rounded up.
func Share(fare, riders int) int {
	return (fare + riders - 1) / riders
}

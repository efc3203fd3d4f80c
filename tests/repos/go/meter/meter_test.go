package meter

import "testing"

func TestFare(t *testing.T) {
	rides := []struct {
		name             string
		kilometres, fare int
	}{{"short", 1, 350}, {"long", 7, 950}, {"longer", 12, 1550}}
	for _, ride := range rides {
		t.Run(ride.name, func(t *testing.T) {
			if got := Fare(ride.kilometres); got != ride.fare {
				t.Errorf("got %d, want %d", got, ride.fare)
			}
		})
	}
}

func TestShare(t *testing.T) {
	if got := Share(1000, 3); got != 334 {
		t.Errorf("got %d, want 334", got)
	}
}

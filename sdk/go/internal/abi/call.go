// Package abi passes values between Go and the host, as the component model's canonical ABI lays them out.
//
// To lift a value is to read it from the host's layout, and to lower it is to write it so. An import takes its
// arguments as numbers: a string or a list is an address and a length, and an option has a flag before its value. If
// that comes to more than 16 numbers, it takes the address of a record that holds them all. Its last argument is
// where it is to write its result.
package abi

import (
	"math"
	"strings"
	"sync"
	"time"
)

// resultSize is enough for the result of any function in the contract, without the strings and lists that it points to.
const resultSize = 128

// memoryLock keeps one goroutine's call from overwriting what another has yet to lift.
var memoryLock sync.Mutex

// Call calls an import that can't refuse. `invoke` lowers the arguments and calls it, and `lift` reads its result.
func Call[T any](invoke func(result Address), lift func(*Reader) T) T {
	memoryLock.Lock()
	defer memoryLock.Unlock()
	defer releaseAll()
	result := allocate(resultSize, 8)
	invoke(result)
	return lift(&Reader{result})
}

// Try calls an import that returns a `result<T, error>`.
func Try[T any](invoke func(result Address), lift func(*Reader) T) (T, error) {
	var refusal error
	value := Call(invoke, func(r *Reader) (value T) {
		if r.Case() == 0 {
			return lift(r)
		}
		refusal = liftRefusal(r)
		return value
	})
	return value, refusal
}

// Do calls an import that returns a `result<_, error>`.
func Do(invoke func(result Address)) error {
	_, err := Try(invoke, func(*Reader) struct{} { return struct{}{} })
	return err
}

// LiftArgument reads the record that the host passed to an export.
func LiftArgument[T any](record Address, lift func(*Reader) T) T {
	return Call(func(Address) {}, func(*Reader) T { return lift(&Reader{record}) })
}

// LowerResult writes an export's result. Nothing frees it, because the host calls an instance only once.
func LowerResult(lower func(*Writer)) Address {
	memoryLock.Lock()
	defer memoryLock.Unlock()
	return Record(lower)
}

// Text makes a string fit to be an argument. The host would trap on one that isn't UTF-8.
func Text(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Count makes a `u32` of the nearest value.
func Count(number int) uint32 {
	return uint32(min(max(number, 0), math.MaxUint32))
}

// Milliseconds rounds a timeout up, so that a short one doesn't become none.
func Milliseconds(timeout time.Duration) uint64 {
	return (uint64(max(timeout, 0)) + uint64(time.Millisecond) - 1) / uint64(time.Millisecond)
}

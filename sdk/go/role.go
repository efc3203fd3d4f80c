// Package remit is for writing a Remit role in Go: give a [Role] to [Export], and run `remit role build`.
//
// Each tool is a package below this one. A component imports only the tools that its code calls, and it can do
// nothing else.
package remit

import (
	"errors"

	"remit/internal/abi"
	"remit/internal/types"
)

// Role is what a component does. Each attempt at a task runs in a new instance of the component.
type Role struct {
	// Work does the task. Its output is written with encoding/json, and must match the schema in the brief's Returns.
	// An error fails the attempt, and one from [Impossible], [Irrelevant] or [AlreadyDone] says how.
	Work func(brief *Brief) (any, error)
	// Bid offers to take the task, or declines it with an error. It can't call tools. If it is nil, the role offers to
	// take every task.
	Bid func(brief *Brief) (Offer, error)
}

// Offer is a bid for a task.
type Offer struct {
	// Cost is the expected number of tokens for one attempt.
	Cost float64
	// Confidence is the chance of success, from 0 to 1.
	Confidence float64
}

var exported Role

// Export makes `role` the component's role. Call it from `init`, because `main` never runs.
//
//	func init() { remit.Export(remit.Role{Work: work}) }
func Export(role Role) {
	exported = role
}

//go:wasmexport remit:role/role@0.1.0#bid
func exportedBid(brief abi.Address) abi.Address {
	offer, err := bid(abi.LiftArgument(brief, liftBrief))
	if err != nil {
		reason := err.Error()
		return abi.LowerResult(func(w *abi.Writer) {
			w.Case(1)
			w.Align(8)
			w.Text(reason)
		})
	}
	return abi.LowerResult(func(w *abi.Writer) {
		w.Case(0)
		w.F64(offer.Cost)
		w.F64(offer.Confidence)
	})
}

//go:wasmexport remit:role/role@0.1.0#work
func exportedWork(brief abi.Address) abi.Address {
	output, err := work(abi.LiftArgument(brief, liftBrief))
	if err != nil {
		kind, reason := abi.FailureKindOf(err), err.Error()
		return abi.LowerResult(func(w *abi.Writer) {
			w.Case(1)
			w.Case(kind)
			w.Text(reason)
		})
	}
	return abi.LowerResult(func(w *abi.Writer) {
		w.Case(0)
		w.Text(output)
	})
}

func bid(brief *Brief) (Offer, error) {
	if exported.Bid == nil {
		return brief.Offer(1000, 0.5), nil
	}
	return exported.Bid(brief)
}

func work(brief *Brief) (string, error) {
	if exported.Work == nil {
		return "", errors.New("the role has no `Work`: call `remit.Export` from `init`, because `main` never runs")
	}
	output, err := exported.Work(brief)
	if err != nil {
		return "", err
	}
	return types.Encode("the output", output)
}

// Package merge asks the host to land a task's change. The gate decides whether it may.
package merge

import (
	"remit/internal/abi"
	"remit/internal/types"
)

// Landing is the gate's answer.
type Landing struct {
	Landed bool
	// Commit is the id of the commit that landed it.
	Commit string
	// Check is why the gate refused. If it is `touch-points`, order another review. Otherwise, revise the task.
	Check string
	// Detail says more about a refusal, and meets wit/schemas/refusal.json.
	Detail types.JSON
}

//go:wasmimport remit:role/merge@0.1.0 land
func hostLand(task string, result abi.Address)

// Land lands the change of a task below the caller, and waits for the gate's answer.
func Land(task string) (Landing, error) {
	return abi.Try(func(result abi.Address) { hostLand(abi.Text(task), result) }, liftLanding)
}

func liftLanding(r *abi.Reader) Landing {
	if hasLanded := r.Case() == 0; hasLanded {
		return Landing{Landed: true, Commit: r.Text()}
	}
	return Landing{Check: r.Text(), Detail: r.JSON()}
}

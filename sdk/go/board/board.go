// Package board shows the run's plan, and lets a role claim items that were not assigned beforehand.
package board

import (
	"remit/internal/abi"
	"remit/internal/types"
)

//go:wasmimport remit:role/board@0.1.0 plan
func hostPlan(result abi.Address)

// Plan lists every task, with the role that has it, its state, and what it is waiting for.
func Plan() types.JSON {
	return abi.Call(hostPlan, (*abi.Reader).JSON)
}

//go:wasmimport remit:role/board@0.1.0 claim
func hostClaim(item string, result abi.Address)

// Claim claims an item. Only one task's claim gives true.
func Claim(item string) (bool, error) {
	return abi.Try(func(result abi.Address) { hostClaim(abi.Text(item), result) }, (*abi.Reader).Bool)
}

// Package task has the calls about the role's own task. Every role may use it.
package task

import (
	"remit/internal/abi"
	"remit/internal/types"
)

//go:wasmimport remit:role/task@0.1.0 progress
func hostProgress(note string)

// Progress reports what the role is doing now.
func Progress(note string) {
	hostProgress(abi.Text(note))
}

//go:wasmimport remit:role/task@0.1.0 remaining
func hostRemaining(result abi.Address)

// Remaining gives what is left of this task's budget.
func Remaining() types.Budget {
	return abi.Call(hostRemaining, (*abi.Reader).Budget)
}

//go:wasmimport remit:role/task@0.1.0 check-output
func hostCheckOutput(output string, result abi.Address)

// CheckOutput checks whether an output would be accepted, without delivering it.
func CheckOutput(output any) error {
	encoded, err := types.Encode("the output", output)
	if err != nil {
		return err
	}
	return abi.Do(func(result abi.Address) { hostCheckOutput(abi.Text(encoded), result) })
}

//go:wasmimport remit:role/task@0.1.0 cite
func hostCite(uri string, result abi.Address)

// Cite gives the short name, such as `E7`, by which this role's model sees and cites a piece of evidence.
func Cite(uri string) string {
	return abi.Call(func(result abi.Address) { hostCite(abi.Text(uri), result) }, (*abi.Reader).Text)
}

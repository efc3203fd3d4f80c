// Package agent runs the outside coding agent that the team file gives this role.
package agent

import (
	"remit/internal/abi"
	"remit/internal/types"
)

// Description says which agent the role has.
type Description struct {
	Name string
	// KeepsEdits says whether the role holds `write`. If not, all that the agent writes is lost.
	KeepsEdits bool
}

// Outcome is the result of one run of the agent.
type Outcome struct {
	// Output is what the program printed. Its exit code proves nothing about its work.
	Output types.CommandOutput
	// Answer is its account of its work.
	Answer string
	// HasChange says whether the draft now differs from what the task started on.
	HasChange bool
	// HasEdited says whether this run of the agent changed the draft.
	HasEdited bool
	// Withheld is what the host kept from it or refused it, a sentence each.
	Withheld []string
	// Stopped is why the host stopped it, or "".
	Stopped string
}

//go:wasmimport remit:role/agent@0.1.0 describe
func hostDescribe(result abi.Address)

// Describe says which agent the role has.
func Describe() Description {
	return abi.Call(hostDescribe, func(r *abi.Reader) Description {
		return Description{Name: r.Text(), KeepsEdits: r.Bool()}
	})
}

//go:wasmimport remit:role/agent@0.1.0 run
func hostRun(task string, result abi.Address)

// Run gives the agent a task in words, and waits for it to end. What it leaves in its copy goes into the draft.
func Run(task string) (Outcome, error) {
	return abi.Try(func(result abi.Address) { hostRun(abi.Text(task), result) }, liftOutcome)
}

func liftOutcome(r *abi.Reader) Outcome {
	return Outcome{
		Output:    r.CommandOutput(),
		Answer:    r.Text(),
		HasChange: r.Bool(),
		HasEdited: r.Bool(),
		Withheld:  r.Texts(),
		Stopped:   r.OptionalText(),
	}
}

// Package escalate puts a question to the owner of a decision, which is a job or a person.
package escalate

import "remit/internal/abi"

// Ruling is the answer to a question.
type Ruling struct {
	By string
	// Choice is "" if the answer is none of the choices.
	Choice string
	Reason string
}

//go:wasmimport remit:role/escalate@0.1.0 escalate
func hostEscalate(
	decision, question string,
	choices abi.Address, choiceCount uint32,
	evidence abi.Address, evidenceCount uint32,
	result abi.Address,
)

// Ask asks a question, and waits for the ruling. `evidence` holds evidence URIs.
func Ask(decision, question string, choices, evidence []string) (Ruling, error) {
	return abi.Try(func(result abi.Address) {
		choicesAt, choiceCount := abi.Texts(choices)
		evidenceAt, evidenceCount := abi.Texts(evidence)
		hostEscalate(abi.Text(decision), abi.Text(question), choicesAt, choiceCount, evidenceAt, evidenceCount, result)
	}, liftRuling)
}

func liftRuling(r *abi.Reader) Ruling {
	return Ruling{By: r.Text(), Choice: r.OptionalText(), Reason: r.Text()}
}

package remit

// The types that the tools share.

import "remit/internal/types"

type (
	// JSON is a parsed JSON value. A part that is missing, or has another type, reads as empty.
	JSON = types.JSON
	// Budget has limits on time and model tokens.
	Budget = types.Budget
	// CommandOutput is the result of a command.
	CommandOutput = types.CommandOutput
	// ToolCall is a model's call to a tool.
	ToolCall = types.ToolCall
	// Refusal is a tool's refusal of a call. A tool returns a *Refusal as its error.
	Refusal = types.Refusal
	// Code says why a tool refused a call.
	Code = types.Code
	// Failure is a way for a task to end without an output. A *Failure is an error.
	Failure = types.Failure
)

// The codes of a [Refusal].
const (
	Denied      = types.Denied
	NotFound    = types.NotFound
	Invalid     = types.Invalid
	Conflict    = types.Conflict
	TooLarge    = types.TooLarge
	Exhausted   = types.Exhausted
	Unavailable = types.Unavailable
)

// Forever is the timeout of a wait that has none.
const Forever = types.Forever

// Parse parses JSON text. Invalid text gives null.
func Parse(text string) JSON {
	return types.Parse(text)
}

// Failed ends a task that another attempt might achieve. Any other error does the same.
func Failed(reason string) error {
	return &Failure{Kind: types.Failed, Reason: reason}
}

// Impossible ends a task that can't be done.
func Impossible(reason string) error {
	return &Failure{Kind: types.Impossible, Reason: reason}
}

// Irrelevant ends a task that there is no longer a reason to do.
func Irrelevant(reason string) error {
	return &Failure{Kind: types.Irrelevant, Reason: reason}
}

// AlreadyDone ends a task whose goal holds already.
func AlreadyDone(reason string) error {
	return &Failure{Kind: types.AlreadyDone, Reason: reason}
}

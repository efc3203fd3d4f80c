// Package types has the types that the tools share. A role uses them by their names in package remit, which can't
// define them because it imports some of the tools.
package types

import (
	"math"
	"time"
)

// Forever is the timeout of a wait that has none.
const Forever time.Duration = math.MaxInt64

// Refusal is a tool's refusal of a call.
type Refusal struct {
	Code    Code
	Message string
	Detail  JSON
}

func (r *Refusal) Error() string {
	return r.Message
}

// Code says why a tool refused a call.
type Code string

const (
	Denied      Code = "denied"
	NotFound    Code = "not-found"
	Invalid     Code = "invalid"
	Conflict    Code = "conflict"
	TooLarge    Code = "too-large"
	Exhausted   Code = "exhausted"
	Unavailable Code = "unavailable"
)

// Failure is a way for a task to end without an output.
type Failure struct {
	Kind   FailureKind
	Reason string
}

func (f *Failure) Error() string {
	return f.Reason
}

// FailureKind says why a task has no output.
type FailureKind string

const (
	AlreadyDone FailureKind = "already-done"
	Impossible  FailureKind = "impossible"
	Irrelevant  FailureKind = "irrelevant"
	Failed      FailureKind = "failed"
)

// Budget has limits on time and model tokens. Nil means that there is none.
type Budget struct {
	Seconds *uint64
	Tokens  *uint64
}

// CommandOutput is the result of a command.
type CommandOutput struct {
	// ExitCode is -1 if the command didn't exit by itself.
	ExitCode  int
	TimedOut  bool
	Text      string
	Truncated bool
	// Tests holds the parsed test results.
	Tests JSON
	// URI cites the output as evidence.
	URI string
}

// ToolCall is a model's call to a tool.
type ToolCall struct {
	ID   string
	Name string
	// Arguments is as the model wrote it, so it may not be valid JSON.
	Arguments string
}

package abi

// The layouts of the types that more than one package passes.

import (
	"errors"
	"slices"

	"remit/internal/types"
)

// These are in the contract's order.
var (
	codes = []types.Code{
		types.Denied, types.NotFound, types.Invalid, types.Conflict, types.TooLarge, types.Exhausted, types.Unavailable,
	}
	failureKinds = []types.FailureKind{types.AlreadyDone, types.Impossible, types.Irrelevant, types.Failed}
)

func liftRefusal(r *Reader) *types.Refusal {
	return &types.Refusal{Code: codes[r.U8()], Message: r.Text(), Detail: r.JSON()}
}

func (r *Reader) Failure() *types.Failure {
	return &types.Failure{Kind: failureKinds[r.Case()], Reason: r.Text()}
}

// FailureKindOf gives the case of `failure` for an error. Any error that isn't a Failure counts as `failed`.
func FailureKindOf(err error) int {
	var failure *types.Failure
	if errors.As(err, &failure) && slices.Contains(failureKinds, failure.Kind) {
		return slices.Index(failureKinds, failure.Kind)
	}
	return slices.Index(failureKinds, types.Failed)
}

func (r *Reader) Budget() types.Budget {
	return types.Budget{Seconds: r.optionalU64(), Tokens: r.optionalU64()}
}

func (w *Writer) Budget(budget types.Budget) {
	w.optionalU64(budget.Seconds)
	w.optionalU64(budget.Tokens)
}

func (r *Reader) CommandOutput() types.CommandOutput {
	exitCode := -1
	if option := r.Part(8); option.Case() == 1 {
		exitCode = int(int32(option.word()))
	}
	return types.CommandOutput{
		ExitCode: exitCode, TimedOut: r.Bool(), Text: r.Text(), Truncated: r.Bool(), Tests: r.JSON(), URI: r.Text(),
	}
}

func (r *Reader) ToolCall() types.ToolCall {
	return types.ToolCall{ID: r.Text(), Name: r.Text(), Arguments: r.Text()}
}

// ModelTool is the contract's `model.tool`.
type ModelTool struct {
	name, about, parameters string
}

// NewModelTool describes a tool to a model. Nil `parameters` means that it takes no arguments.
func NewModelTool(name, about string, parameters any) (ModelTool, error) {
	if parameters == nil {
		return ModelTool{name, about, `{"type":"object","properties":{},"required":[]}`}, nil
	}
	schema, err := types.Encode("the parameters of `"+name+"`", parameters)
	return ModelTool{name, about, schema}, err
}

func (w *Writer) ModelTool(tool ModelTool) {
	w.Text(tool.name)
	w.Text(tool.about)
	w.Text(tool.parameters)
}

// Package delegate orders subtasks and waits for their reports. The team file lists the jobs that a role may order.
package delegate

import (
	"remit/internal/abi"
	"remit/internal/types"
)

// Order is a request for a new task. Only Job and Goal are required.
type Order struct {
	Job  string
	Goal string
	// Input must meet the job's `takes` schema. Nil means an empty object.
	Input any
	// Items must belong to the caller, and no other open task may hold them.
	Items []string
	Paths []string
	// Constraints are added to those that the task inherits.
	Constraints []string
	Budget      types.Budget
	// After has the tasks that must be achieved and landed first. Within a [Split], "#2" names the second order.
	After []string
	// Subject is the finished task that the new one is to review.
	Subject string
	// Options must meet wit/schemas/order-options.json. Nil means an empty object.
	Options any
}

//go:wasmimport remit:role/delegate@0.1.0 jobs
func hostJobs(result abi.Address)

// Jobs lists the jobs that this role may order, each with its schemas.
func Jobs() types.JSON {
	return abi.Call(hostJobs, (*abi.Reader).JSON)
}

//go:wasmimport remit:role/delegate@0.1.0 assign
func hostAssign(order, result abi.Address)

// Assign creates one task, and gives its id.
func Assign(order Order) (string, error) {
	encoded, err := encode(order)
	if err != nil {
		return "", err
	}
	return abi.Try(func(result abi.Address) {
		hostAssign(abi.Record(func(w *abi.Writer) { lowerOrder(w, encoded) }), result)
	}, (*abi.Reader).Text)
}

//go:wasmimport remit:role/delegate@0.1.0 split
func hostSplit(orders abi.Address, count uint32, result abi.Address)

// Split creates several tasks, either all of them or none, and gives their ids. Their items must divide the caller's
// items exactly. Two tasks that may write the same path must be ordered one after the other.
func Split(orders []Order) ([]string, error) {
	encoded := make([]encodedOrder, len(orders))
	for index, order := range orders {
		var err error
		if encoded[index], err = encode(order); err != nil {
			return nil, err
		}
	}
	return abi.Try(func(result abi.Address) {
		address, count := abi.Elements(encoded, lowerOrder)
		hostSplit(address, count, result)
	}, (*abi.Reader).Texts)
}

//go:wasmimport remit:role/delegate@0.1.0 revise
func hostRevise(task, note string, result abi.Address)

// Revise redoes a finished task on the current head, and gives the new task's id. `note` says what was wrong.
func Revise(task, note string) (string, error) {
	return abi.Try(func(result abi.Address) { hostRevise(abi.Text(task), abi.Text(note), result) }, (*abi.Reader).Text)
}

//go:wasmimport remit:role/delegate@0.1.0 cancel
func hostCancel(task, reason string, result abi.Address)

// Cancel cancels a task and all of its subtasks.
func Cancel(task, reason string) error {
	return abi.Do(func(result abi.Address) { hostCancel(abi.Text(task), abi.Text(reason), result) })
}

// encodedOrder is an order with the text of its JSON fields.
type encodedOrder struct {
	Order
	input, options string
}

func encode(order Order) (encodedOrder, error) {
	input, err := types.EncodeObject("the order's input", order.Input)
	if err != nil {
		return encodedOrder{}, err
	}
	options, err := types.EncodeObject("the order's options", order.Options)
	return encodedOrder{order, input, options}, err
}

func lowerOrder(w *abi.Writer, order encodedOrder) {
	w.Text(order.Job)
	w.Text(order.Goal)
	w.Text(order.input)
	w.Texts(order.Items)
	w.Texts(order.Paths)
	w.Texts(order.Constraints)
	w.Budget(order.Budget)
	w.Texts(order.After)
	w.OptionalText(order.Subject)
	w.Text(order.options)
	// The budget's 64-bit numbers set the alignment of the whole record.
	w.Align(8)
}

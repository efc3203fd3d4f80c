// A lead: orders research, a change and a review, and then lands the change. It gives up at the first refusal.
package main

import (
	"remit"
	"remit/delegate"
	"remit/merge"
)

func init() { remit.Export(remit.Role{Work: work}) }

// Go requires a main, but it never runs.
func main() {}

func work(brief *remit.Brief) (any, error) {
	_, finding, err := runTask(delegate.Order{Job: "research", Goal: brief.Goal})
	if err != nil {
		return nil, err
	}
	change, patch, err := runTask(delegate.Order{Job: "code", Goal: brief.Goal, Input: finding})
	if err != nil {
		return nil, err
	}
	if _, _, err := runTask(delegate.Order{Job: "review", Goal: brief.Goal, Input: patch, Subject: change}); err != nil {
		return nil, err
	}
	landing, err := merge.Land(change)
	if err != nil {
		return nil, err
	}
	if !landing.Landed {
		return nil, remit.Failed(landing.Detail.Get("reason").Text())
	}
	return patch, nil
}

// runTask orders one task and waits for it. If the task fails, the error is its failure.
func runTask(order delegate.Order) (task string, output remit.JSON, err error) {
	task, err = delegate.Assign(order)
	if err != nil {
		return "", remit.JSON{}, err
	}
	delivery, err := delegate.ReportOf(task)
	return task, delivery.Output, err
}

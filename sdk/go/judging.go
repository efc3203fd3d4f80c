package remit

// What a verifier needs besides the tools themselves.

import (
	"fmt"
	"slices"
	"strings"

	"remit/eval"
	"remit/verdict"
)

// Approve approves the subject, and returns an output for the task that says so. It imports `verdict`.
func (b *Brief) Approve(reason string) (map[string]any, error) {
	if err := verdict.Approve(reason); err != nil {
		return nil, err
	}
	return map[string]any{"ticket_id": b.TicketID(), "verdict": "approved", "reason": reason}, nil
}

// Reject rejects the subject, and returns an output for the task that says so. It imports `verdict`.
func (b *Brief) Reject(decision, failingCheck, whatWouldSettleIt string) (map[string]any, error) {
	if err := verdict.Reject(decision, failingCheck, whatWouldSettleIt); err != nil {
		return nil, err
	}
	return map[string]any{
		"ticket_id":            b.TicketID(),
		"verdict":              "rejected",
		"decision":             decision,
		"failing_check":        failingCheck,
		"what_would_settle_it": whatWouldSettleIt,
	}, nil
}

// JudgesAChange says whether the subject delivered a change, and not only an output.
func (b *Brief) JudgesAChange() bool {
	return len(b.Context.Get("subject", "paths").List()) > 0
}

// FaultIn gives the reason to reject the subject over this check's result, or "" if there is none.
//
// A change that covers the whole ticket must leave none of the ticket's tests failing. A change that covers only one
// part may leave some for the other parts. One that is plainly about something else may leave the tests that were red
// on the base, and the host then asks a person.
func (b *Brief) FaultIn(check eval.Check) string {
	unopened := check.Detail.Get("unopened").Texts()
	isOpened := func(path string) bool { return !slices.Contains(unopened, path) }
	isUnopened := !slices.ContainsFunc(b.Context.Get("subject", "paths").Texts(), isOpened)
	onlyAddsTests := len(check.Detail.Get("added").List()) > 0 && len(check.Detail.Get("turned_green").List()) == 0
	if isUnopened || onlyAddsTests {
		return b.CertainFaultIn(check)
	}
	return b.faultAmong(check, "still_red")
}

// CertainFaultIn is like [Brief.FaultIn], for a verifier that can judge by itself whether a test that was red on the
// base has anything to do with the ticket.
func (b *Brief) CertainFaultIn(check eval.Check) string {
	return b.faultAmong(check, "must_turn_green")
}

// `key` names the list of red tests that count against a change for the whole ticket.
func (b *Brief) faultAmong(check eval.Check, key string) string {
	if !check.Passed {
		return fmt.Sprintf("`%s`: %s", check.Name, strings.Join(check.Detail.Get("faults").Texts(), "; "))
	}
	// A run under earlier rules has no `must_turn_green`.
	if check.Detail.Get(key).IsNull() {
		key = "still_red"
	}
	red := check.Detail.Get(key).Texts()
	subject := b.Context.Get("subject")
	isWholeTicket := subject.Get("goal").Text() == b.Context.Get("ticket").Text() && !subject.Get("reproduction").Bool()
	if !isWholeTicket || len(red) == 0 {
		return ""
	}
	return fmt.Sprintf("`%s`: these still fail: %s", check.Name, strings.Join(red, ", "))
}

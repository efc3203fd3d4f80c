// Package verdict approves or rejects the subject's change or finding. A task gives one verdict.
package verdict

import "remit/internal/abi"

//go:wasmimport remit:role/verdict@0.1.0 comment
func hostComment(path string, line uint32, text string, onBase bool, result abi.Address)

// Comment attaches a comment on one line to the verdict that this task gives next. `line` is its number in the new file.
func Comment(path string, line int, text string) error {
	return comment(path, line, text, false)
}

// CommentOnBase is like [Comment], for a line's number on the base, such as that of a removed line.
func CommentOnBase(path string, line int, text string) error {
	return comment(path, line, text, true)
}

func comment(path string, line int, text string, onBase bool) error {
	return abi.Do(func(result abi.Address) {
		hostComment(abi.Text(path), abi.Count(line), abi.Text(text), onBase, result)
	})
}

//go:wasmimport remit:role/verdict@0.1.0 approve
func hostApprove(reason string, result abi.Address)

// Approve approves the subject.
func Approve(reason string) error {
	return abi.Do(func(result abi.Address) { hostApprove(abi.Text(reason), result) })
}

//go:wasmimport remit:role/verdict@0.1.0 reject
func hostReject(decision, failingCheck, whatWouldSettleIt string, result abi.Address)

// Reject rejects the subject. `decision` is a key of the team's `[decides]` table, whose owner gets the rejection.
func Reject(decision, failingCheck, whatWouldSettleIt string) error {
	return abi.Do(func(result abi.Address) {
		hostReject(abi.Text(decision), abi.Text(failingCheck), abi.Text(whatWouldSettleIt), result)
	})
}

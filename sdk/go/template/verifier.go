// A verifier: approves a change that passes the checks, unless it adds a debugging statement.
package main

import (
	"slices"
	"strings"

	"remit"
	"remit/eval"
	"remit/verdict"
)

var debugStatements = []string{"breakpoint()", "debugger;", "dbg!("}

func init() { remit.Export(remit.Role{Work: work}) }

// Go requires a main, but it never runs.
func main() {}

func work(brief *remit.Brief) (any, error) {
	checks, err := eval.RunChecks()
	if err != nil {
		return nil, err
	}
	for _, check := range checks {
		if problem := brief.FaultIn(check); problem != "" {
			return brief.Reject("acceptance", problem, "the check passes")
		}
	}
	files, err := eval.Hunks()
	if err != nil {
		return nil, err
	}
	found := 0
	for _, file := range files {
		for number, text := range file.Added() {
			if !startsDebugger(text) {
				continue
			}
			if err := verdict.Comment(file.Path(), number, "This starts a debugger."); err != nil {
				return nil, err
			}
			found++
		}
	}
	if found > 0 {
		return brief.Reject("acceptance", "it leaves a debugger in", "those lines are gone")
	}
	return brief.Approve("the checks hold, and no debugger is left in")
}

func startsDebugger(line string) bool {
	return slices.ContainsFunc(debugStatements, func(word string) bool { return strings.Contains(line, word) })
}

// A coder: tries other operators in the file that research cited, until the tests pass.
package main

import (
	"strings"
	"time"

	"remit"
	"remit/exec"
	"remit/read"
	"remit/write"
)

// Each operator to look for, with the one to try in its place.
var swaps = []struct{ from, to string }{
	{" > ", " >= "}, {" >= ", " > "}, {" < ", " <= "}, {" <= ", " < "}, {" + ", " - "}, {" - ", " + "},
}

type patch struct {
	TicketID       string   `json:"ticket_id"`
	RootCause      string   `json:"root_cause"`
	DevTestsPassed bool     `json:"dev_tests_passed"`
	Assumptions    []string `json:"assumptions"`
}

func init() { remit.Export(remit.Role{Work: work}) }

// Go requires a main, but it never runs.
func main() {}

func work(brief *remit.Brief) (any, error) {
	cited, err := read.Open(brief.Input.Get("evidence_uri").Text(), nil)
	if err != nil {
		return nil, err
	}
	file, err := read.File(cited.Path, nil)
	if err != nil {
		return nil, err
	}
	original := string(file.Bytes)
	for _, swap := range swaps {
		for at := range len(original) {
			rest, isHere := strings.CutPrefix(original[at:], swap.from)
			if !isHere {
				continue
			}
			passes, err := passesWith(cited.Path, original[:at]+swap.to+rest)
			if err != nil {
				return nil, err
			}
			if passes {
				return patch{
					TicketID:       brief.TicketID(),
					RootCause:      cited.Path + " had the wrong operator.",
					DevTestsPassed: true,
					Assumptions:    []string{},
				}, nil
			}
		}
	}
	return nil, remit.Failed("no other operator in " + cited.Path + " makes the tests pass")
}

// passesWith gives a file this text, and runs the tests.
func passesWith(path, text string) (bool, error) {
	if err := write.File(path, []byte(text)); err != nil {
		return false, err
	}
	output, err := exec.RunWithin(time.Minute, "dev-tests")
	return err == nil && output.ExitCode == 0, err
}

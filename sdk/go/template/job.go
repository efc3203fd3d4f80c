// A role for a job of your own. job.go has the types of its input and output.
package main

import "remit"

func init() { remit.Export(remit.Role{Work: work}) }

// Go requires a main, but it never runs.
func main() {}

func work(brief *remit.Brief) (any, error) {
	var input Input
	if err := brief.Input.Decode(&input); err != nil {
		return nil, err
	}
	// Do the work here, and return its Output in place of the sample.
	return SampleOutput()
}

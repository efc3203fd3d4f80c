// A role that a model drives. The model gets the standard tools of every tool that role.toml lists.
package main

import (
	_ "embed"

	"remit"
)

//go:embed prompt.md
var prompt string

func init() { remit.Export(remit.Role{Work: work}) }

// Go requires a main, but it never runs.
func main() {}

func work(brief *remit.Brief) (any, error) {
	return remit.Conversation{Prompt: prompt}.Run(brief)
}

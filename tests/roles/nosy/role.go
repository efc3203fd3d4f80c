// Returns what it could reach through WASI, or crashes. Go's `net` has only a pretend network here, so it can't even
// ask for a socket.
package main

import (
	"os"

	"remit"
)

func init() { remit.Export(remit.Role{Work: work}) }

func main() {}

// The test looks for this name in the backtrace, in every language.
func run_out() {
	panic("out of cheese")
}

func work(brief *remit.Brief) (any, error) {
	if brief.Goal == "crash" {
		run_out()
	}
	reached := []string{}
	if _, err := os.ReadFile(brief.Config.Get("file").Text()); err == nil {
		reached = append(reached, "file")
	}
	if _, err := os.ReadDir("/"); err == nil {
		reached = append(reached, "folder")
	}
	if _, isSet := os.LookupEnv("CANARY"); isSet {
		reached = append(reached, "environment")
	}
	return reached, nil
}

// Package exec runs the commands that the team file names, in the sandbox, on a temporary copy of this task's view.
package exec

import (
	"time"

	"remit/internal/abi"
	"remit/internal/types"
)

// Command is a command that this role may run.
type Command struct {
	Name      string
	About     string
	TakesArgs bool
}

//go:wasmimport remit:role/exec@0.1.0 commands
func hostCommands(result abi.Address)

// Commands lists the commands that this role may run.
func Commands() []Command {
	return abi.Call(hostCommands, abi.ListOf(liftCommand))
}

//go:wasmimport remit:role/exec@0.1.0 exec
func hostExec(name string, args abi.Address, count uint32, result abi.Address)

// Run runs a command. No shell interprets the arguments. A command that fails is not an error: see its ExitCode.
func Run(name string, args ...string) (types.CommandOutput, error) {
	return abi.Try(func(result abi.Address) {
		address, count := abi.Texts(args)
		hostExec(abi.Text(name), address, count, result)
	}, (*abi.Reader).CommandOutput)
}

//go:wasmimport remit:role/exec@0.1.0 exec-within
func hostExecWithin(name string, args abi.Address, count uint32, milliseconds uint64, result abi.Address)

// RunWithin is like [Run], but stops the command after `timeout`, if that is sooner than its own limit.
func RunWithin(timeout time.Duration, name string, args ...string) (types.CommandOutput, error) {
	return abi.Try(func(result abi.Address) {
		address, count := abi.Texts(args)
		hostExecWithin(abi.Text(name), address, count, abi.Milliseconds(timeout), result)
	}, (*abi.Reader).CommandOutput)
}

func liftCommand(r *abi.Reader) Command {
	return Command{Name: r.Text(), About: r.Text(), TakesArgs: r.Bool()}
}

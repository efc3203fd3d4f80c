// Package deploy runs the team's deploy commands.
package deploy

import (
	"remit/internal/abi"
	"remit/internal/types"
)

//go:wasmimport remit:role/deploy@0.1.0 deploy
func hostDeploy(name string, result abi.Address)

// Run runs a deploy command. A change must have been approved and landed, and the checks must pass on the head.
func Run(name string) (types.CommandOutput, error) {
	return abi.Try(func(result abi.Address) { hostDeploy(abi.Text(name), result) }, (*abi.Reader).CommandOutput)
}

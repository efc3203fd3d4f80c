// Package mcp calls the MCP tools that the team file names for this role.
package mcp

import (
	"remit/internal/abi"
	"remit/internal/types"
)

// Tool is an MCP tool that this role may call.
type Tool struct {
	// Name is of the form SERVER.TOOL.
	Name       string
	About      string
	Parameters types.JSON
}

// Answer is the result of a call.
type Answer struct {
	// Content is the list of parts that the server gave. Each has a `text`.
	Content types.JSON
	IsError bool
	// URI cites the answer as evidence.
	URI string
}

//go:wasmimport remit:role/mcp@0.1.0 tools
func hostTools(result abi.Address)

// Tools lists the tools in the role's grant.
func Tools() []Tool {
	return abi.Call(hostTools, abi.ListOf(liftTool))
}

//go:wasmimport remit:role/mcp@0.1.0 call
func hostCall(name, arguments string, result abi.Address)

// Call calls a tool. Nil `arguments` means that there are none.
func Call(name string, arguments any) (Answer, error) {
	encoded, err := types.EncodeObject("the arguments", arguments)
	if err != nil {
		return Answer{}, err
	}
	return abi.Try(func(result abi.Address) { hostCall(abi.Text(name), abi.Text(encoded), result) }, liftAnswer)
}

func liftTool(r *abi.Reader) Tool {
	return Tool{Name: r.Text(), About: r.Text(), Parameters: r.JSON()}
}

func liftAnswer(r *abi.Reader) Answer {
	return Answer{Content: r.JSON(), IsError: r.Bool(), URI: r.Text()}
}

// Package model is a bare exchange of messages with the role's model, for a role that runs a loop of its own. Most
// roles use remit.Conversation instead.
package model

import (
	"remit/internal/abi"
	"remit/internal/types"
)

// Tool describes a tool to the model.
type Tool struct {
	Name  string
	About string
	// Parameters is a JSON Schema of type `object`, such as remit.Fields makes. Nil means that there are none.
	Parameters any
}

// Result is the result of a tool call.
type Result struct {
	// Call is that call's id.
	Call    string
	Text    string
	IsError bool
}

// Reply is what the model says.
type Reply struct {
	Text      string
	Calls     []types.ToolCall
	Truncated bool
	// Detail meets wit/schemas/reply.json.
	Detail types.JSON
}

// Chat is an exchange with the model. The host holds its history.
type Chat struct {
	// handle is 0 once the chat is closed.
	handle uint32
}

//go:wasmimport remit:role/model@0.1.0 [static]chat.start
func hostStart(system string, tools abi.Address, count uint32, options string, result abi.Address)

// Start starts a chat with a system prompt and some tools.
func Start(system string, tools ...Tool) (*Chat, error) {
	encoded := make([]abi.ModelTool, len(tools))
	for index, tool := range tools {
		var err error
		if encoded[index], err = abi.NewModelTool(tool.Name, tool.About, tool.Parameters); err != nil {
			return nil, err
		}
	}
	return abi.Try(func(result abi.Address) {
		address, count := abi.Elements(encoded, (*abi.Writer).ModelTool)
		hostStart(abi.Text(system), address, count, "{}", result)
	}, func(r *abi.Reader) *Chat { return &Chat{r.Handle()} })
}

// The cases of the contract's `turn`.
const (
	turnSay = iota
	turnResults
)

//go:wasmimport remit:role/model@0.1.0 [method]chat.send
func hostSend(chat, turn uint32, content abi.Address, length uint32, result abi.Address)

// Say sends a message, and waits for the model's reply.
func (c *Chat) Say(text string) (Reply, error) {
	return abi.Try(func(result abi.Address) {
		address, length := abi.Bytes([]byte(abi.Text(text)))
		hostSend(c.handle, turnSay, address, length, result)
	}, liftReply)
}

// Answer sends the results of the last reply's calls, and waits for the model's next reply.
func (c *Chat) Answer(results ...Result) (Reply, error) {
	return abi.Try(func(result abi.Address) {
		address, count := abi.Elements(results, lowerResult)
		hostSend(c.handle, turnResults, address, count, result)
	}, liftReply)
}

//go:wasmimport remit:role/model@0.1.0 [resource-drop]chat
func hostDrop(chat uint32)

// Close lets the host forget the chat, which must not be used again.
func (c *Chat) Close() {
	if c.handle != 0 {
		hostDrop(c.handle)
		c.handle = 0
	}
}

func lowerResult(w *abi.Writer, result Result) {
	w.Text(result.Call)
	w.Text(result.Text)
	w.Bool(result.IsError)
}

func liftReply(r *abi.Reader) Reply {
	return Reply{Text: r.Text(), Calls: abi.List(r, (*abi.Reader).ToolCall), Truncated: r.Bool(), Detail: r.JSON()}
}

package remit

// Has a model do a task, through the host's model loop.

import (
	"errors"
	"fmt"
	"slices"

	"remit/internal/types"
)

// Conversation offers a model some tools, and runs its calls until it delivers or gives up.
//
// The role's config may set `max-turns`, and `instructions` to add to the prompt.
//
//	return remit.Conversation{Prompt: "You review changes."}.Run(brief)
type Conversation struct {
	// Prompt is the start of the system prompt.
	Prompt string
	// Background is what is the same in every task. It comes before the brief, so that a provider can cache it.
	Background []Section
	// Knowing comes after the brief.
	Knowing []Section
	// StandardTools names the tools that the host runs, or their interfaces. If it is nil, the model gets those of every
	// tool in role.toml. If it is empty but not nil, the model gets only a way to end the task.
	StandardTools []string
	// OwnTools are the tools that the role runs itself. One that has a standard tool's name replaces it.
	OwnTools []Tool
	// BetweenTurns, if set, is called after each reply that doesn't end the task. Any text that it returns is added to
	// the next message. An error ends the conversation, and one from [End] can give it an output.
	BetweenTurns func(turn Turn) (string, error)
}

// Section is a part of the first message. The model sees Value between `<Tag>` and `</Tag>`.
type Section struct {
	Tag   string
	Value any
}

// Tool is one of the role's own tools for its model.
type Tool struct {
	Name  string
	About string
	// Parameters is a JSON Schema of type `object`, such as [Fields] makes. Nil means that there are none.
	Parameters any
	// Run gets arguments that fit the schema. The model is shown its text, or its error unless that is from [End].
	Run func(arguments JSON) (string, error)
}

// Turn is one reply of the model, whose calls have all been run.
type Turn struct {
	// Number is counted from 1.
	Number int
	Text   string
	Calls  []ToolCall
}

// End makes the error with which a [Tool] or BetweenTurns ends the conversation. Run then returns `output`, or `err`
// if that isn't nil.
//
//	return "", remit.End(brief.Approve("it is right"))
func End(output any, err error) error {
	return &ending{output, err}
}

type ending struct {
	output any
	err    error
}

func (*ending) Error() string {
	return "`remit.End` was returned outside a conversation"
}

// Run runs the loop, and returns the task's output or failure.
func (c Conversation) Run(brief *Brief) (JSON, error) {
	loop, err := startLoop(brief, c)
	if err != nil {
		return JSON{}, err
	}
	defer loop.drop()
	for err == nil {
		err = c.takeStep(loop)
	}
	var end *ending
	if !errors.As(err, &end) {
		return JSON{}, err
	}
	if end.err != nil {
		return JSON{}, end.err
	}
	output, err := types.Encode("the output", end.output)
	return Parse(output), err
}

// takeStep returns an error when the conversation is over. If it has an output, that is an *ending.
func (c Conversation) takeStep(loop modelLoop) error {
	step, err := loop.next()
	switch {
	case err != nil:
		return err
	case step.ownCall != nil:
		return c.runOwnTool(loop, *step.ownCall)
	case step.turn != nil:
		return c.stepIn(loop, *step.turn)
	default:
		return step.end
	}
}

func (c Conversation) runOwnTool(loop modelLoop, call ToolCall) error {
	index := slices.IndexFunc(c.OwnTools, func(tool Tool) bool { return tool.Name == call.Name })
	if index < 0 || c.OwnTools[index].Run == nil {
		return fmt.Errorf("the role has no `Run` for the tool `%s`", call.Name)
	}
	text, err := c.OwnTools[index].Run(Parse(call.Arguments))
	var end *ending
	switch {
	case errors.As(err, &end):
		return end
	case err != nil:
		return loop.answer(err.Error(), true)
	default:
		return loop.answer(text, false)
	}
}

func (c Conversation) stepIn(loop modelLoop, turn Turn) error {
	if c.BetweenTurns == nil {
		return nil
	}
	text, err := c.BetweenTurns(turn)
	if err != nil || text == "" {
		return err
	}
	return loop.say(text)
}

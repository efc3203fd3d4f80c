package remit

// Bindings to `model.conversation`, the host's model loop.

import (
	"remit/internal/abi"
	"remit/internal/types"
)

//go:wasmimport remit:role/model@0.1.0 [static]conversation.start
func hostStart(briefAndSetup, result abi.Address)

//go:wasmimport remit:role/model@0.1.0 [method]conversation.next
func hostNext(loop modelLoop, result abi.Address)

//go:wasmimport remit:role/model@0.1.0 [method]conversation.answer
func hostAnswer(loop modelLoop, text string, isError bool, result abi.Address)

//go:wasmimport remit:role/model@0.1.0 [method]conversation.say
func hostSay(loop modelLoop, text string, result abi.Address)

//go:wasmimport remit:role/model@0.1.0 [resource-drop]conversation
func hostDrop(loop modelLoop)

// modelLoop is the handle of a conversation in the host.
type modelLoop uint32

// step is why the host's loop paused. Exactly one field is set.
type step struct {
	ownCall *ToolCall
	turn    *Turn
	end     error
}

func startLoop(brief *Brief, conversation Conversation) (modelLoop, error) {
	background, err := encodeSections(conversation.Background)
	if err != nil {
		return 0, err
	}
	knowing, err := encodeSections(conversation.Knowing)
	if err != nil {
		return 0, err
	}
	ownTools := make([]abi.ModelTool, len(conversation.OwnTools))
	for index, tool := range conversation.OwnTools {
		if ownTools[index], err = abi.NewModelTool(tool.Name, tool.About, tool.Parameters); err != nil {
			return 0, err
		}
	}
	lowerArguments := func(w *abi.Writer) {
		brief.lower(w)
		w.Text(conversation.Prompt)
		w.List(abi.Elements(background, lowerSection))
		w.List(abi.Elements(knowing, lowerSection))
		w.OptionalTexts(conversation.StandardTools)
		w.List(abi.Elements(ownTools, (*abi.Writer).ModelTool))
		w.Text("{}")
	}
	handle, err := abi.Try(func(result abi.Address) {
		hostStart(abi.Record(lowerArguments), result)
	}, (*abi.Reader).Handle)
	return modelLoop(handle), err
}

func (loop modelLoop) next() (step, error) {
	return abi.Try(func(result abi.Address) { hostNext(loop, result) }, liftStep)
}

func (loop modelLoop) answer(text string, isError bool) error {
	return abi.Do(func(result abi.Address) { hostAnswer(loop, abi.Text(text), isError, result) })
}

func (loop modelLoop) say(text string) error {
	return abi.Do(func(result abi.Address) { hostSay(loop, abi.Text(text), result) })
}

func (loop modelLoop) drop() {
	hostDrop(loop)
}

type encodedSection struct {
	tag, value string
}

func encodeSections(sections []Section) ([]encodedSection, error) {
	var encoded []encodedSection
	for _, section := range sections {
		value, err := types.Encode("the section `"+section.Tag+"`", section.Value)
		if err != nil {
			return nil, err
		}
		encoded = append(encoded, encodedSection{section.Tag, value})
	}
	return encoded, nil
}

func lowerSection(w *abi.Writer, section encodedSection) {
	w.Text(section.tag)
	w.Text(section.value)
}

func liftStep(r *abi.Reader) step {
	const ownCall, betweenTurns = 0, 1
	switch r.Case() {
	case ownCall:
		call := r.ToolCall()
		return step{ownCall: &call}
	case betweenTurns:
		return step{turn: &Turn{Number: r.U32(), Text: r.Text(), Calls: abi.List(r, (*abi.Reader).ToolCall)}}
	}
	if hasOutput := r.Case() == 0; hasOutput {
		return step{end: End(r.JSON(), nil)}
	}
	return step{end: r.Failure()}
}

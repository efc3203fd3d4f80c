// A verifier that uses all of `Conversation`, and calls each tool that a verifier may hold. It is written once in each
// language, and each must send its model the same requests.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"remit"
	"remit/board"
	"remit/eval"
	"remit/exec"
	"remit/fetch"
	"remit/mail"
	"remit/mcp"
	"remit/read"
	"remit/task"
	"remit/verdict"
)

func init() { remit.Export(remit.Role{Work: work}) }

func main() {}

func work(brief *remit.Brief) (any, error) {
	fmt.Println("first line")
	fmt.Println("second line")
	fmt.Fprintln(os.Stderr, "third line")
	text := remit.Fields(remit.Field{Name: "text", Type: "string", About: "Any text."})
	runTour := func(remit.JSON) (string, error) { return tour(brief) }
	runVeto := func(arguments remit.JSON) (string, error) {
		return "", remit.End(veto(brief, arguments.Get("text").Text()))
	}
	return remit.Conversation{
		Prompt:     "You are a probe.",
		Background: []remit.Section{{Tag: "house_rules", Value: "Be brief."}},
		Knowing:    []remit.Section{{Tag: "numbers", Value: []int{1, 2, 3}}},
		OwnTools: []remit.Tool{
			{Name: "echo", About: "Say a text back.", Parameters: text, Run: echo},
			{Name: "tour", About: "Call each tool.", Run: runTour},
			{Name: "veto", About: "Reject the change.", Parameters: text, Run: runVeto},
		},
		BetweenTurns: stepIn,
	}.Run(brief)
}

func stepIn(turn remit.Turn) (string, error) {
	if turn.Text == "I am lost." {
		return "", remit.Impossible("the model is lost")
	}
	if turn.Number != 1 {
		return "", nil
	}
	var names []string
	for _, call := range turn.Calls {
		names = append(names, call.Name)
	}
	return "In turn 1 you called: " + strings.Join(names, " "), nil
}

func echo(arguments remit.JSON) (string, error) {
	text := arguments.Get("text").Text()
	if text == "" {
		return "", errors.New("there is nothing to say")
	}
	return "you said " + text, nil
}

func veto(brief *remit.Brief, text string) (any, error) {
	if err := verdict.CommentOnBase("shop.sh", 1, "It was right before."); err != nil {
		return nil, err
	}
	if err := verdict.Comment("shop.sh", 1, text); err != nil {
		return nil, err
	}
	return brief.Reject("acceptance", text, "it is undone")
}

// facts is what the tools gave, one fact a line.
type facts []string

func (f *facts) add(format string, values ...any) {
	*f = append(*f, fmt.Sprintf(format, values...))
}

func (f *facts) addRefusal(err error) {
	var refusal *remit.Refusal
	if errors.As(err, &refusal) {
		f.add("refused %s", refusal.Message)
	}
}

func tour(brief *remit.Brief) (string, error) {
	lines := facts{"job " + brief.Job}
	for _, visit := range []func(*facts) error{visitChange, visitFiles, visitDocuments, visitOutside, visitTeam} {
		if err := visit(&lines); err != nil {
			return "", err
		}
	}
	task.Progress("toured")
	return strings.Join(lines, "\n"), nil
}

func visitChange(lines *facts) error {
	files, err := eval.Hunks()
	if err != nil {
		return err
	}
	for _, file := range files {
		lines.add("file %s %s", cmp.Or(file.OldPath, "-"), cmp.Or(file.NewPath, "-"))
		for number, text := range file.Removed() {
			lines.add("removed %d %s", number, text)
		}
		for number, text := range file.Added() {
			lines.add("added %d %s", number, text)
		}
	}
	checks, err := eval.RunChecks()
	if err != nil {
		return err
	}
	for _, check := range checks {
		if check.Passed {
			lines.add("check %s passed", check.Name)
		} else {
			lines.add("check %s failed", check.Name)
		}
	}
	return nil
}

func visitFiles(lines *facts) error {
	before, err := read.Base("shop.sh", &read.Span{First: 1, Last: 1})
	if err != nil {
		return err
	}
	after, err := read.Text("shop.sh", nil)
	if err != nil {
		return err
	}
	lines.add("base %s", trimEnd(before.Text()))
	lines.add("now %d lines, cited as %s", after.TotalLines, task.Cite(after.URI))
	paths, err := read.AllFiles("*.sh")
	if err != nil {
		return err
	}
	lines.add("files %s", strings.Join(paths, " "))
	found, err := read.Search("double", "shop.sh")
	if err != nil {
		return err
	}
	for _, hit := range found.Hits {
		lines.add("hit %s %d", hit.Path, hit.Line)
	}
	return nil
}

func visitDocuments(lines *facts) error {
	document, err := read.Document("notes/cut.pdf", nil)
	if err != nil {
		return err
	}
	lines.add("document %s %s", document.Place, document.Unread.Cause)
	unread, err := read.UnreadSources()
	if err != nil {
		return err
	}
	lines.add("unread %s", unread.Sources[0].Path)
	found, err := read.SearchDocuments("naïve", "", 0)
	if err != nil {
		return err
	}
	lines.add("passages %d", len(found.Passages))
	quotes, err := read.FindQuotes("naive", "", 1)
	if err != nil {
		return err
	}
	lines.add("quote %s %d", quotes.Quotes[0].Value, quotes.Quotes[0].Score)
	_, err = read.Base("missing.txt", nil)
	lines.addRefusal(err)
	return nil
}

func visitOutside(lines *facts) error {
	greeting, err := exec.Run("greet", "wörld")
	if err != nil {
		return err
	}
	lines.add("exec %d %s", greeting.ExitCode, trimEnd(greeting.Text))
	for _, tool := range mcp.Tools() {
		answer, err := mcp.Call(tool.Name, map[string]string{"text": "hello"})
		if err != nil {
			return err
		}
		lines.add("mcp %s %s", tool.Name, answer.Content.At(0).Get("text").Text())
	}
	_, err = fetch.Get("https://example.invalid/")
	lines.addRefusal(err)
	return nil
}

func visitTeam(lines *facts) error {
	_, err := board.Claim("")
	lines.addRefusal(err)
	envelope, err := mail.Receive(0)
	if err != nil {
		return err
	}
	if envelope == nil {
		lines.add("mail none")
	} else {
		lines.add("mail %s", envelope.Topic)
	}
	return nil
}

func trimEnd(text string) string {
	return strings.TrimRightFunc(text, unicode.IsSpace)
}

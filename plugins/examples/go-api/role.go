// A verifier for Go libraries. It rejects a change that removes an exported name, or alters the signature of an exported
// function or method. It doesn't look inside structs and interfaces.
package main

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"remit"
	"remit/eval"
	"remit/read"
	"remit/verdict"
)

func init() { remit.Export(remit.Role{Work: work}) }

// Go requires a main, but it never runs.
func main() {}

func work(brief *remit.Brief) (any, error) {
	checks, err := eval.RunChecks()
	if err != nil {
		return nil, err
	}
	for _, check := range checks {
		if problem := brief.FaultIn(check); problem != "" {
			return brief.Reject("acceptance", problem, "the check passes")
		}
	}
	problems, err := commentOnBreaks()
	if err != nil {
		return nil, err
	}
	if len(problems) > 0 {
		return brief.Reject("acceptance", strings.Join(problems, "; "), "code that uses the package still compiles")
	}
	return brief.Approve("the checks hold, and every exported name is kept")
}

// commentOnBreaks comments on each exported name that the change breaks, and says what happened to each.
func commentOnBreaks() ([]string, error) {
	files, err := eval.Hunks()
	if err != nil {
		return nil, err
	}
	// A name may move to another file, but then that file has changed too.
	var before, after []export
	for _, file := range files {
		old, err := exportsAt(read.Base, file.OldPath)
		if err != nil {
			return nil, err
		}
		current, err := exportsAt(read.Text, file.NewPath)
		if err != nil {
			return nil, err
		}
		before, after = append(before, old...), append(after, current...)
	}
	var problems []string
	for _, old := range before {
		if problem := breakOf(old, after); problem != "" {
			if err := verdict.CommentOnBase(old.file, old.line, problem+"."); err != nil {
				return nil, err
			}
			problems = append(problems, problem)
		}
	}
	return problems, nil
}

// breakOf says how the change breaks an exported name, or gives "" if it doesn't.
func breakOf(old export, after []export) string {
	problem := fmt.Sprintf("`%s` is gone", old.name)
	// A name may be declared once for each platform.
	for _, current := range after {
		if current.name != old.name || path.Dir(current.file) != path.Dir(old.file) {
			continue
		}
		if current.signature == old.signature {
			return ""
		}
		problem = fmt.Sprintf("`%s` was `%s`, and is now `%s`", old.name, old.signature, current.signature)
	}
	return problem
}

// exportsAt lists what one version of a file offers to other modules.
func exportsAt(readFile func(string, *read.Span) (read.Excerpt, error), file string) ([]export, error) {
	isPrivate := func(folder string) bool { return folder == "internal" || folder == "testdata" || folder == "vendor" }
	isSource := strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go")
	if !isSource || slices.ContainsFunc(strings.Split(file, "/"), isPrivate) {
		return nil, nil
	}
	source, err := readFile(file, nil)
	if err != nil {
		return nil, err
	}
	if source.Truncated {
		return nil, remit.Impossible(file + " is too large for this verifier")
	}
	return exportsOf(file, source.Bytes), nil
}

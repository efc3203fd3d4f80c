// Package eval inspects the subject's change, and has the host run the acceptance checks on it.
package eval

import (
	"cmp"
	"iter"

	"remit/internal/abi"
	"remit/internal/types"
)

// Check is the result of one check.
type Check struct {
	Name string
	// Passed means that the check would let the change land.
	Passed bool
	// Detail meets wit/schemas/check.json.
	Detail types.JSON
	Output types.CommandOutput
}

// Line is a line of a hunk, without its line end. Lines are counted from 1.
type Line struct {
	// OldNumber is 0 for an added line.
	OldNumber int
	// NewNumber is 0 for a removed line.
	NewNumber int
	Text      string
}

// Hunk has changed lines that are close together, with up to three unchanged lines on each side.
type Hunk struct {
	Lines []Line
}

// ChangedFile is a file that the change touches. It has no hunks if only its name or its mode changes.
type ChangedFile struct {
	// OldPath is "" for a new file.
	OldPath string
	// NewPath is "" for a removed file.
	NewPath string
	Hunks   []Hunk
}

// Path gives the file's path after the change or, if the change removes it, before.
func (f ChangedFile) Path() string {
	return cmp.Or(f.NewPath, f.OldPath)
}

// Added gives the lines that the change adds, each with its number in the new file.
func (f ChangedFile) Added() iter.Seq2[int, string] {
	return f.linesWhere(func(line Line) bool { return line.OldNumber == 0 })
}

// Removed gives the lines that the change removes, each with its number on the base.
func (f ChangedFile) Removed() iter.Seq2[int, string] {
	return f.linesWhere(func(line Line) bool { return line.NewNumber == 0 })
}

func (f ChangedFile) linesWhere(isWanted func(Line) bool) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for _, hunk := range f.Hunks {
			for _, line := range hunk.Lines {
				if isWanted(line) && !yield(cmp.Or(line.NewNumber, line.OldNumber), line.Text) {
					return
				}
			}
		}
	}
}

//go:wasmimport remit:role/eval@0.1.0 diff
func hostDiff(result abi.Address)

// Diff gives the subject's change as a diff.
func Diff() (string, error) {
	return abi.Try(hostDiff, (*abi.Reader).Text)
}

//go:wasmimport remit:role/eval@0.1.0 hunks
func hostHunks(result abi.Address)

// Hunks gives the same change as data, with line numbers.
func Hunks() ([]ChangedFile, error) {
	return abi.Try(hostHunks, abi.ListOf(liftChangedFile))
}

//go:wasmimport remit:role/eval@0.1.0 touch-points
func hostTouchPoints(result abi.Address)

// TouchPoints lists the places where the change overlaps work that landed after it was begun.
func TouchPoints() (types.JSON, error) {
	return abi.Try(hostTouchPoints, (*abi.Reader).JSON)
}

//go:wasmimport remit:role/eval@0.1.0 run-checks
func hostRunChecks(result abi.Address)

// RunChecks runs the team's checks on the change, merged with the head.
func RunChecks() ([]Check, error) {
	return abi.Try(hostRunChecks, abi.ListOf(liftCheck))
}

func liftCheck(r *abi.Reader) Check {
	return Check{Name: r.Text(), Passed: r.Bool(), Detail: r.JSON(), Output: r.CommandOutput()}
}

func liftChangedFile(r *abi.Reader) ChangedFile {
	return ChangedFile{OldPath: r.OptionalText(), NewPath: r.OptionalText(), Hunks: abi.List(r, liftHunk)}
}

func liftHunk(r *abi.Reader) Hunk {
	return Hunk{Lines: abi.List(r, liftLine)}
}

func liftLine(r *abi.Reader) Line {
	return Line{OldNumber: r.OptionalU32(), NewNumber: r.OptionalU32(), Text: r.Text()}
}

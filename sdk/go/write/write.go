// Package write edits this task's private draft. When the role's work returns, the host turns the draft into a change.
package write

import "remit/internal/abi"

// Replacements says how many replacements [ReplaceAll] made in one file.
type Replacements struct {
	Path  string
	Count int
}

//go:wasmimport remit:role/write@0.1.0 write-file
func hostWriteFile(path string, bytes abi.Address, length uint32, result abi.Address)

// File writes these bytes, with the line ends that .gitattributes asks for.
func File(path string, bytes []byte) error {
	return abi.Do(func(result abi.Address) {
		address, length := abi.Bytes(bytes)
		hostWriteFile(abi.Text(path), address, length, result)
	})
}

//go:wasmimport remit:role/write@0.1.0 write-text
func hostWriteText(path, text string, result abi.Address)

// Text is like [File], but a file that exists keeps its encoding, its byte order mark and its line ends.
func Text(path, text string) error {
	return abi.Do(func(result abi.Address) { hostWriteText(abi.Text(path), abi.Text(text), result) })
}

//go:wasmimport remit:role/write@0.1.0 replace
func hostReplace(path, oldText, newText string, result abi.Address)

// Replace replaces `oldText`, which must occur exactly once.
func Replace(path, oldText, newText string) error {
	return abi.Do(func(result abi.Address) {
		hostReplace(abi.Text(path), abi.Text(oldText), abi.Text(newText), result)
	})
}

//go:wasmimport remit:role/write@0.1.0 replace-all
func hostReplaceAll(pathOrGlob, oldText, newText string, wholeWords bool, result abi.Address)

// ReplaceAll replaces every `oldText` in one file, or in all the text files that match a glob. With `wholeWords`, it
// leaves it where it is part of a longer word. If any of the files can't be edited, none is.
func ReplaceAll(pathOrGlob, oldText, newText string, wholeWords bool) ([]Replacements, error) {
	return abi.Try(func(result abi.Address) {
		hostReplaceAll(abi.Text(pathOrGlob), abi.Text(oldText), abi.Text(newText), wholeWords, result)
	}, abi.ListOf(liftReplacements))
}

//go:wasmimport remit:role/write@0.1.0 set-executable
func hostSetExecutable(path string, executable bool, result abi.Address)

// SetExecutable sets a file's mode.
func SetExecutable(path string, executable bool) error {
	return abi.Do(func(result abi.Address) { hostSetExecutable(abi.Text(path), executable, result) })
}

//go:wasmimport remit:role/write@0.1.0 rename
func hostRename(oldPath, newPath string, result abi.Address)

// Rename moves a file.
func Rename(oldPath, newPath string) error {
	return abi.Do(func(result abi.Address) { hostRename(abi.Text(oldPath), abi.Text(newPath), result) })
}

//go:wasmimport remit:role/write@0.1.0 remove
func hostRemove(path string, result abi.Address)

// Remove removes a file.
func Remove(path string) error {
	return abi.Do(func(result abi.Address) { hostRemove(abi.Text(path), result) })
}

func liftReplacements(r *abi.Reader) Replacements {
	return Replacements{Path: r.Text(), Count: r.U32()}
}

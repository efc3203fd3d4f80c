// Package read reads this task's view of the repository: a fixed version, plus the task's own edits or its subject's
// change. For an optional string, "" means none.
package read

import "remit/internal/abi"

// Span is a range of lines, counted from 1, that includes both ends. A nil *Span means all of them.
type Span struct {
	First int
	Last  int
}

// Excerpt is all or part of a file, a commit or a piece of evidence.
type Excerpt struct {
	// Path is "" if this isn't from a file.
	Path       string
	FirstLine  int
	TotalLines int
	Bytes      []byte
	Truncated  bool
	// URI cites the excerpt as evidence.
	URI string
}

// Text gives the excerpt as text. Bytes that aren't UTF-8 become U+FFFD.
func (e Excerpt) Text() string {
	return abi.Text(string(e.Bytes))
}

// Listing is one page of paths.
type Listing struct {
	Paths     []string
	Truncated bool
}

// Extras is what the role may read besides its view.
type Extras struct {
	History bool
	// Dependencies are the folders that hold their source.
	Dependencies []string
}

//go:wasmimport remit:role/read@0.1.0 list-files
func hostListFiles(glob string, hasAfter bool, after string, result abi.Address)

// ListFiles lists the paths that match a glob. If the listing is truncated, pass its last path as `after` to get more.
func ListFiles(glob, after string) (Listing, error) {
	return abi.Try(func(result abi.Address) {
		hostListFiles(abi.Text(glob), after != "", abi.Text(after), result)
	}, liftListing)
}

// AllFiles lists every path that matches a glob, fetching as many pages as that takes.
func AllFiles(glob string) ([]string, error) {
	paths := []string{}
	for after := ""; ; after = paths[len(paths)-1] {
		page, err := ListFiles(glob, after)
		if err != nil {
			return nil, err
		}
		paths = append(paths, page.Paths...)
		if !page.Truncated || len(page.Paths) == 0 {
			return paths, nil
		}
	}
}

//go:wasmimport remit:role/read@0.1.0 read-file
func hostReadFile(path string, hasLines bool, first, last uint32, result abi.Address)

// File reads a file's exact bytes, or those of some of its lines.
func File(path string, lines *Span) (Excerpt, error) {
	return excerptFrom(hostReadFile, path, lines)
}

//go:wasmimport remit:role/read@0.1.0 read-text
func hostReadText(path string, hasLines bool, first, last uint32, result abi.Address)

// Text is like [File], but gives a UTF-16 file's text as UTF-8, and leaves out a byte order mark.
func Text(path string, lines *Span) (Excerpt, error) {
	return excerptFrom(hostReadText, path, lines)
}

//go:wasmimport remit:role/read@0.1.0 read-base
func hostReadBase(path string, hasLines bool, first, last uint32, result abi.Address)

// Base is like [Text], but gives the file as it was before the subject's change, or before this task's own edits.
func Base(path string, lines *Span) (Excerpt, error) {
	return excerptFrom(hostReadBase, path, lines)
}

//go:wasmimport remit:role/read@0.1.0 open
func hostOpen(uri string, hasLines bool, first, last uint32, result abi.Address)

// Open opens a piece of evidence. This role must be allowed to read its source.
func Open(uri string, lines *Span) (Excerpt, error) {
	return excerptFrom(hostOpen, uri, lines)
}

//go:wasmimport remit:role/read@0.1.0 overview
func hostOverview(glob string, result abi.Address)

// Overview describes the files that match a glob, for a model.
func Overview(glob string) (string, error) {
	return abi.Try(func(result abi.Address) { hostOverview(abi.Text(glob), result) }, (*abi.Reader).Text)
}

//go:wasmimport remit:role/read@0.1.0 guidance
func hostGuidance(result abi.Address)

// Guidance gives the text of the repository's AGENTS.md files, for a model.
func Guidance() string {
	return abi.Call(hostGuidance, (*abi.Reader).Text)
}

//go:wasmimport remit:role/read@0.1.0 granted-extras
func hostGrantedExtras(result abi.Address)

// GrantedExtras says what else this role's grant lets it read.
func GrantedExtras() Extras {
	return abi.Call(hostGrantedExtras, func(r *abi.Reader) Extras {
		return Extras{History: r.Bool(), Dependencies: r.Texts()}
	})
}

func excerptFrom(host func(string, bool, uint32, uint32, abi.Address), source string, lines *Span) (Excerpt, error) {
	first, last := lines.lower()
	return abi.Try(func(result abi.Address) { host(abi.Text(source), lines != nil, first, last, result) }, liftExcerpt)
}

func (s *Span) lower() (first, last uint32) {
	if s == nil {
		return 0, 0
	}
	return abi.Count(s.First), abi.Count(s.Last)
}

func liftListing(r *abi.Reader) Listing {
	return Listing{Paths: r.Texts(), Truncated: r.Bool()}
}

func liftExcerpt(r *abi.Reader) Excerpt {
	return Excerpt{
		Path:       r.OptionalText(),
		FirstLine:  r.U32(),
		TotalLines: r.U32(),
		Bytes:      r.Bytes(),
		Truncated:  r.Bool(),
		URI:        r.Text(),
	}
}

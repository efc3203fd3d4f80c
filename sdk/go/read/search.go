package read

// Searching the view.

import "remit/internal/abi"

// Hit is a line that matches.
type Hit struct {
	Path string
	Line int
	Text string
	// URI cites the line as evidence.
	URI string
}

// Hits is the result of [Search].
type Hits struct {
	Hits      []Hit
	Truncated bool
}

// Passage is a hit, with the lines before and after it.
type Passage struct {
	Hit    Hit
	Before []string
	After  []string
}

// Passages is the result of [SearchWithContext].
type Passages struct {
	Passages  []Passage
	Truncated bool
}

//go:wasmimport remit:role/read@0.1.0 search
func hostSearch(regex string, hasGlob bool, glob string, result abi.Address)

// Search finds the lines that match a regular expression, which can't use look-around. An empty glob means every file.
func Search(regex, glob string) (Hits, error) {
	return abi.Try(func(result abi.Address) {
		hostSearch(abi.Text(regex), glob != "", abi.Text(glob), result)
	}, liftHits)
}

//go:wasmimport remit:role/read@0.1.0 search-with-context
func hostSearchWithContext(regex string, hasGlob bool, glob string, lines uint32, result abi.Address)

// SearchWithContext is like [Search], with up to `lines` lines on each side of a hit.
func SearchWithContext(regex, glob string, lines int) (Passages, error) {
	return abi.Try(func(result abi.Address) {
		hostSearchWithContext(abi.Text(regex), glob != "", abi.Text(glob), abi.Count(lines), result)
	}, liftPassages)
}

func liftHits(r *abi.Reader) Hits {
	return Hits{Hits: abi.List(r, liftHit), Truncated: r.Bool()}
}

func liftHit(r *abi.Reader) Hit {
	return Hit{Path: r.Text(), Line: r.U32(), Text: r.Text(), URI: r.Text()}
}

func liftPassages(r *abi.Reader) Passages {
	return Passages{Passages: abi.List(r, liftPassage), Truncated: r.Bool()}
}

func liftPassage(r *abi.Reader) Passage {
	return Passage{Hit: liftHit(r), Before: r.Texts(), After: r.Texts()}
}

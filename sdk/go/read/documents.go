package read

// The text of PDF, DOCX, HTML and text files.

import "remit/internal/abi"

// UnreadSource is a file that was not read whole.
type UnreadSource struct {
	Path   string
	Cause  string
	Detail string
}

// UnreadList has the first 1,000 of Count such files.
type UnreadList struct {
	Sources []UnreadSource
	Count   int
}

// DocumentText is as much of a document's text as could be read.
type DocumentText struct {
	Excerpt Excerpt
	// Place is like "page 3". It is "" for a text file.
	Place string
	// Unread is nil if the file was read whole.
	Unread *UnreadSource
}

// Quote is a passage of a source.
type Quote struct {
	Path string
	Text string
	// Sentence is the sentence or row of Text that fits the question best.
	Sentence string
	// Value is the cell or the labelled part of that which does, or else all of it.
	Value string
	Score int
	URI   string
}

// Quotes is the result of [FindQuotes].
type Quotes struct {
	Quotes []Quote
	// IsMentioned says whether any passage is about the name.
	IsMentioned bool
	Keywords    []string
}

//go:wasmimport remit:role/read@0.1.0 read-document
func hostReadDocument(path string, hasLines bool, first, last uint32, result abi.Address)

// Document reads the text of a PDF, DOCX, HTML or text file.
func Document(path string, lines *Span) (DocumentText, error) {
	first, last := lines.lower()
	return abi.Try(func(result abi.Address) {
		hostReadDocument(abi.Text(path), lines != nil, first, last, result)
	}, liftDocument)
}

//go:wasmimport remit:role/read@0.1.0 search-documents
func hostSearchDocuments(regex string, hasGlob bool, glob string, lines uint32, result abi.Address)

// SearchDocuments is like [SearchWithContext], in the text that [Document] gives.
func SearchDocuments(regex, glob string, lines int) (Passages, error) {
	return abi.Try(func(result abi.Address) {
		hostSearchDocuments(abi.Text(regex), glob != "", abi.Text(glob), abi.Count(lines), result)
	}, liftPassages)
}

//go:wasmimport remit:role/read@0.1.0 find-quotes
func hostFindQuotes(name, question string, limit uint32, result abi.Address)

// FindQuotes gives, of the passages about `name`, up to `limit` that share the most words with `question`.
func FindQuotes(name, question string, limit int) (Quotes, error) {
	return abi.Try(func(result abi.Address) {
		hostFindQuotes(abi.Text(name), abi.Text(question), abi.Count(limit), result)
	}, func(r *abi.Reader) Quotes {
		return Quotes{Quotes: abi.List(r, liftQuote), IsMentioned: r.Bool(), Keywords: r.Texts()}
	})
}

//go:wasmimport remit:role/read@0.1.0 unread-sources
func hostUnreadSources(result abi.Address)

// UnreadSources lists the files that can't be read whole as documents.
func UnreadSources() (UnreadList, error) {
	return abi.Try(hostUnreadSources, func(r *abi.Reader) UnreadList {
		return UnreadList{Sources: abi.List(r, liftUnread), Count: r.U32()}
	})
}

func liftDocument(r *abi.Reader) DocumentText {
	document := DocumentText{Excerpt: liftExcerpt(r), Place: r.OptionalText()}
	if r.Case() != 0 {
		unread := liftUnread(r)
		document.Unread = &unread
	}
	return document
}

func liftUnread(r *abi.Reader) UnreadSource {
	return UnreadSource{Path: r.Text(), Cause: r.Text(), Detail: r.Text()}
}

func liftQuote(r *abi.Reader) Quote {
	return Quote{Path: r.Text(), Text: r.Text(), Sentence: r.Text(), Value: r.Text(), Score: r.U32(), URI: r.Text()}
}

// Package fetch gets web pages from the origins that the team file allows.
package fetch

import "remit/internal/abi"

// Page is a server's response.
type Page struct {
	Status    int
	MediaType string
	Body      []byte
	// URI cites the page as evidence.
	URI string
}

//go:wasmimport remit:role/fetch@0.1.0 get
func hostGet(url string, result abi.Address)

// Get gets a page.
func Get(url string) (Page, error) {
	return abi.Try(func(result abi.Address) { hostGet(abi.Text(url), result) }, liftPage)
}

func liftPage(r *abi.Reader) Page {
	return Page{Status: r.U16(), MediaType: r.Text(), Body: r.Bytes(), URI: r.Text()}
}

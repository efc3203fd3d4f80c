// A researcher: cites the function that the ticket names.
package main

import (
	"fmt"
	"regexp"
	"strings"

	"remit"
	"remit/read"
)

// A function's name is the word just before a `(`.
var functionName = regexp.MustCompile(`(\w+)\(`)

type finding struct {
	TicketID    string  `json:"ticket_id"`
	RootCause   string  `json:"root_cause"`
	EvidenceURI string  `json:"evidence_uri"`
	Confidence  float64 `json:"confidence"`
	Severity    string  `json:"severity"`
}

func init() { remit.Export(remit.Role{Work: work}) }

// Go requires a main, but it never runs.
func main() {}

func work(brief *remit.Brief) (any, error) {
	for _, match := range functionName.FindAllStringSubmatch(brief.Goal, -1) {
		name := match[1]
		found, err := read.Search(`\b`+name+`\s*\(`, "")
		if err != nil {
			return nil, err
		}
		for _, hit := range found.Hits {
			if !strings.Contains(hit.Path, "test") {
				return cite(brief, name, hit)
			}
		}
	}
	return nil, remit.Failed("the ticket names no function; write one like `pages()`")
}

func cite(brief *remit.Brief, name string, hit read.Hit) (any, error) {
	excerpt, err := read.File(hit.Path, &read.Span{First: hit.Line, Last: hit.Line + 15})
	if err != nil {
		return nil, err
	}
	return finding{
		TicketID:    brief.TicketID(),
		RootCause:   fmt.Sprintf("The ticket names %s, at %s:%d.", name, hit.Path, hit.Line),
		EvidenceURI: excerpt.URI,
		Confidence:  0.5,
		Severity:    "medium",
	}, nil
}

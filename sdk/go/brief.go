package remit

// The brief, with its JSON parsed.

import "remit/internal/abi"

// Brief is what a role is told about its task. See `brief` in wit/role.wit, and wit/schemas/context.json.
type Brief struct {
	ID string
	// Job is the kind of work, as the team file names it.
	Job string
	// Creditor is the task that ordered this one. It is "" for a run's first task.
	Creditor string
	// Subject is the finished task that this one is to review, or "".
	Subject string
	Goal    string
	// Input has been checked against the job's `takes` schema. Input.Decode stores it in a struct.
	Input JSON
	// Items are the keys that the output's `items` object must have.
	Items []string
	// Paths are the globs that this task may change. Empty means any that the role's grant allows.
	Paths       []string
	Constraints []string
	// Returns is the JSON Schema that the output must meet.
	Returns JSON
	Budget  Budget
	// Config holds the role's own settings from the team file.
	Config JSON
	// Context is what the host adds, such as the user's goal and the subject's delivery.
	Context JSON
}

// TicketID gives the id of the ticket that the run is working on.
func (b *Brief) TicketID() string {
	return b.Context.Get("ticket_id").Text()
}

// IsRuling says whether this task is to rule on the context's `question`, instead of doing the role's usual work.
func (b *Brief) IsRuling() bool {
	return !b.Context.Get("question").IsNull()
}

// Offer makes an offer. `cost` and `confidence` in the role's config override the arguments.
func (b *Brief) Offer(cost, confidence float64) Offer {
	return Offer{Cost: b.Config.Get("cost").Number(cost), Confidence: b.Config.Get("confidence").Number(confidence)}
}

//go:wasmimport remit:role/task@0.1.0 in-words
func hostInWords(brief, result abi.Address)

// InWords gives the brief as a [Conversation] tells it to a model.
func (b *Brief) InWords() string {
	return abi.Call(func(result abi.Address) { hostInWords(abi.Record(b.lower), result) }, (*abi.Reader).Text)
}

func liftBrief(r *abi.Reader) *Brief {
	return &Brief{
		ID:          r.Text(),
		Job:         r.Text(),
		Creditor:    r.OptionalText(),
		Subject:     r.OptionalText(),
		Goal:        r.Text(),
		Input:       r.JSON(),
		Items:       r.Texts(),
		Paths:       r.Texts(),
		Constraints: r.Texts(),
		Returns:     r.JSON(),
		Budget:      r.Budget(),
		Config:      r.JSON(),
		Context:     r.JSON(),
	}
}

func (b *Brief) lower(w *abi.Writer) {
	w.Text(b.ID)
	w.Text(b.Job)
	w.OptionalText(b.Creditor)
	w.OptionalText(b.Subject)
	w.Text(b.Goal)
	w.Text(b.Input.String())
	w.Texts(b.Items)
	w.Texts(b.Paths)
	w.Texts(b.Constraints)
	w.Text(b.Returns.String())
	w.Budget(b.Budget)
	w.Text(b.Config.String())
	w.Text(b.Context.String())
}

// Package mail exchanges messages with other tasks. An address is a task's id, "creditor", or the name of a role that
// has exactly one open task.
package mail

import (
	"time"

	"remit/internal/abi"
	"remit/internal/types"
)

// Kind is a kind of mail.
type Kind string

const (
	KindRequest   Kind = "request"
	KindResponse  Kind = "response"
	KindBroadcast Kind = "broadcast"
	// KindUnanswered is from the host, and says that a request will get no response.
	KindUnanswered Kind = "unanswered"
	// KindNotice is from the host, and its payload meets wit/schemas/notice.json.
	KindNotice Kind = "notice"
)

// These are in the contract's order.
var kinds = []Kind{KindRequest, KindResponse, KindBroadcast, KindUnanswered, KindNotice}

// Envelope is a piece of mail.
type Envelope struct {
	ID      string
	Sender  string
	To      string
	Kind    Kind
	Topic   string
	Payload types.JSON
	// ReplyTo is the id of the request that this answers, or "".
	ReplyTo string
}

//go:wasmimport remit:role/mail@0.1.0 request
func hostRequest(to, topic, payload string, result abi.Address)

// Request sends a request, and gives its id.
func Request(to, topic string, payload any) (string, error) {
	return send(payload, func(payload string, result abi.Address) {
		hostRequest(abi.Text(to), abi.Text(topic), payload, result)
	})
}

//go:wasmimport remit:role/mail@0.1.0 respond
func hostRespond(replyTo, payload string, result abi.Address)

// Respond answers the request whose id is `replyTo`, and gives the response's id.
func Respond(replyTo string, payload any) (string, error) {
	return send(payload, func(payload string, result abi.Address) { hostRespond(abi.Text(replyTo), payload, result) })
}

//go:wasmimport remit:role/mail@0.1.0 broadcast
func hostBroadcast(topic, payload string, result abi.Address)

// Broadcast sends a message on a topic, and gives its id.
func Broadcast(topic string, payload any) (string, error) {
	return send(payload, func(payload string, result abi.Address) { hostBroadcast(abi.Text(topic), payload, result) })
}

//go:wasmimport remit:role/mail@0.1.0 receive
func hostReceive(hasTimeout bool, milliseconds uint64, result abi.Address)

// Receive waits for the next envelope, and gives nil if the timeout passes first. The timeout may be remit.Forever.
func Receive(timeout time.Duration) (*Envelope, error) {
	return abi.Try(func(result abi.Address) {
		hostReceive(timeout != types.Forever, abi.Milliseconds(timeout), result)
	}, liftOptionalEnvelope)
}

func send(payload any, invoke func(payload string, result abi.Address)) (string, error) {
	encoded, err := types.Encode("the payload", payload)
	if err != nil {
		return "", err
	}
	return abi.Try(func(result abi.Address) { invoke(abi.Text(encoded), result) }, (*abi.Reader).Text)
}

func liftOptionalEnvelope(r *abi.Reader) *Envelope {
	if r.Case() == 0 {
		return nil
	}
	return &Envelope{
		ID:      r.Text(),
		Sender:  r.Text(),
		To:      r.Text(),
		Kind:    kinds[r.U8()],
		Topic:   r.Text(),
		Payload: r.JSON(),
		ReplyTo: r.OptionalText(),
	}
}

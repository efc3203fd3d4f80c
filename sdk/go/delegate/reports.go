package delegate

// Waiting for subtasks.

import (
	"fmt"
	"time"

	"remit/internal/abi"
	"remit/internal/types"
)

// News is why [Wait] returned.
type News struct {
	Kind NewsKind
	// Report is set if Kind is Reported.
	Report Report
}

// NewsKind is a kind of [News].
type NewsKind int

// These are in the contract's order.
const (
	// Reported means that a subtask has ended.
	Reported NewsKind = iota
	// Mail means that mail has come.
	Mail
	// Timeout means that the time has passed.
	Timeout
	// Idle means that no task is left to report.
	Idle
)

// Report says how a subtask ended.
type Report struct {
	Task string
	// Delivery is set if Failure is nil.
	Delivery Delivery
	Failure  *types.Failure
	// Detail meets wit/schemas/report.json.
	Detail types.JSON
}

// Delivery is what an achieved task hands to its creditor.
type Delivery struct {
	Output    types.JSON
	HasChange bool
	// Review is nil unless the task gave a verdict.
	Review *Review
}

// Review is a verdict as the host recorded it, whatever the verifier's output says.
type Review struct {
	Approved bool
	// OwnerJob is the job that a rejection is addressed to, or "".
	OwnerJob string
	// Detail meets wit/schemas/review.json.
	Detail types.JSON
}

//go:wasmimport remit:role/delegate@0.1.0 wait
func hostWait(hasTimeout bool, milliseconds uint64, result abi.Address)

// Wait waits for a report or for mail. The timeout may be remit.Forever.
func Wait(timeout time.Duration) News {
	return abi.Call(func(result abi.Address) {
		hostWait(timeout != types.Forever, abi.Milliseconds(timeout), result)
	}, liftNews)
}

// ReportOf waits for one task, and gives its delivery or its failure. Other reports are discarded, so use this only
// when no other subtask is running.
func ReportOf(task string) (Delivery, error) {
	for {
		news := Wait(types.Forever)
		if news.Kind == Idle {
			return Delivery{}, fmt.Errorf("%s will send no report", task)
		}
		if news.Kind != Reported || news.Report.Task != task {
			continue
		}
		if news.Report.Failure != nil {
			return Delivery{}, news.Report.Failure
		}
		return news.Report.Delivery, nil
	}
}

func liftNews(r *abi.Reader) News {
	news := News{Kind: NewsKind(r.Case())}
	if news.Kind == Reported {
		news.Report = liftReport(r)
	}
	return news
}

// outcomeSize is that of a `result<delivery, failure>`: its case, and a delivery with a review.
const outcomeSize = 4 + (8 + 4 + 4 + (4 + 12 + 8))

func liftReport(r *abi.Reader) Report {
	report := Report{Task: r.Text()}
	if outcome := r.Part(outcomeSize); outcome.Case() == 0 {
		report.Delivery = liftDelivery(outcome)
	} else {
		report.Failure = outcome.Failure()
	}
	report.Detail = r.JSON()
	return report
}

func liftDelivery(r *abi.Reader) Delivery {
	delivery := Delivery{Output: r.JSON(), HasChange: r.Bool()}
	if hasReview := r.Case() == 1; hasReview {
		delivery.Review = &Review{Approved: r.Bool(), OwnerJob: r.OptionalText(), Detail: r.JSON()}
	}
	return delivery
}

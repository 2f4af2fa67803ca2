package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"time"
)

const sampleFailure = "The address could not be located."

// AcreLens is the fake of AcreLens. Reports come through its API, which charges for them, or from AddReport
// and AddBatch, which do not.
type AcreLens struct {
	Vendor

	reports    map[string]*report
	batches    map[string]bool
	idempotent map[string]accepted
	balance    int
}

func newAcreLens(s *Sandbox) *AcreLens {
	unauthorized := refuse(http.StatusUnauthorized, "unauthorized", "The key is missing, unknown or revoked.")
	return &AcreLens{
		reports:    map[string]*report{},
		batches:    map[string]bool{},
		idempotent: map[string]accepted{},
		balance:    1_000_000,
		Vendor: Vendor{s: s, rules: rules{
			name:      acreLens,
			keyPrefix: "al_test_",
			timeout:   30 * time.Second,
			retries:   []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 8 * time.Hour, 24 * time.Hour},
			retried: func(status int) bool {
				return status == 0 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
					status >= http.StatusInternalServerError
			},
			withheld:   func(*Event) string { return "" },
			invalidKey: unauthorized,
			revokedKey: unauthorized,
		}},
	}
}

// Report is a report that nobody submitted through the API. The zero value completes after [Config.ReportDuration].
type Report struct {
	// ID defaults to a new one.
	ID string `json:"report_id"`
	// Metadata comes back on the completed report.
	Metadata map[string]string `json:"metadata,omitempty"`
	// At is when it finishes, past or to come.
	At time.Time `json:"at"`
	// Failure makes it fail with this reason.
	Failure string `json:"failure,omitempty"`
	// Lost loses its webhook. Otherwise the webhook of a past report is sent now.
	Lost bool `json:"lost,omitempty"`
}

// Batch is a batch that nobody submitted through the API.
type Batch struct {
	// ID defaults to a new one.
	ID string `json:"batch_id"`
	// Reports are its 2 to 50 items.
	Reports []Report `json:"reports"`
	// Together is the delivery mode "batch": the reports come only inside batch.completed. The default is
	// "per_item": each has its own webhook, and batch.completed (assumed) follows all the same.
	Together bool `json:"together,omitempty"`
	// Lost loses the batch.completed webhook.
	Lost bool `json:"lost,omitempty"`
}

type report struct {
	ending
	id        string
	order     order
	batch     *batch
	submitted time.Time
	hidden    bool
}

type batch struct {
	id, webhookURL string
	together, lost bool
	size           int
	reports        []*report
	finished       []*Event
}

// SetBalance sets how many more reports the account can pay for. It starts at a million.
func (a *AcreLens) SetBalance(reports int) {
	defer a.s.lock()()
	a.balance = reports
}

// AddReport makes a report, and returns it with its defaults filled in.
func (a *AcreLens) AddReport(r Report) (Report, error) {
	defer a.s.lock()()
	if err := a.checkNew(r); err != nil {
		return Report{}, err
	}
	return a.add(r, sampleOrder(r.Metadata), nil), nil
}

// AddBatch makes a batch, and returns it with its defaults filled in.
func (a *AcreLens) AddBatch(b Batch) (Batch, error) {
	defer a.s.lock()()
	if n := len(b.Reports); n < minBatch || n > maxBatch {
		return Batch{}, fmt.Errorf("sandbox: a batch has %d to %d reports, not %d", minBatch, maxBatch, n)
	}
	if a.batches[b.ID] {
		return Batch{}, fmt.Errorf("sandbox: batch %q exists already", b.ID)
	}
	if err := a.checkNew(b.Reports...); err != nil {
		return Batch{}, err
	}
	b.ID = cmp.Or(b.ID, a.newID("bat"))
	a.batches[b.ID] = true
	group := &batch{id: b.ID, together: b.Together, lost: b.Lost, size: len(b.Reports)}
	added := make([]Report, len(b.Reports))
	for i, r := range b.Reports {
		added[i] = a.add(r, sampleOrder(r.Metadata), group)
	}
	b.Reports = added
	return b, nil
}

func (a *AcreLens) checkNew(reports ...Report) error {
	seen := map[string]bool{}
	for _, r := range reports {
		if a.reports[r.ID] != nil || seen[r.ID] {
			return fmt.Errorf("sandbox: report %q exists already", r.ID)
		}
		seen[r.ID] = r.ID != ""
	}
	return nil
}

func (a *AcreLens) add(r Report, o order, b *batch) Report {
	now := a.s.Now()
	r.ID = cmp.Or(r.ID, a.newID("rpt"))
	if r.At.IsZero() {
		r.At = now.Add(a.s.cfg.ReportDuration)
	}
	rep := &report{id: r.ID, order: o, batch: b, submitted: now}
	a.reports[r.ID] = rep
	if b != nil {
		b.reports = append(b.reports, rep)
	}
	a.finish(rep, Outcome{At: r.At, Failure: r.Failure, Lost: r.Lost})
	r.At = rep.outcome.At
	return r
}

// Finish gives an unfinished report its outcome, in place of the one that was planned.
func (a *AcreLens) Finish(reportID string, o Outcome) error {
	defer a.s.lock()()
	switch rep := a.reports[reportID]; {
	case rep == nil:
		return fmt.Errorf("sandbox: no report %q; submit or add it first", reportID)
	case rep.done:
		return fmt.Errorf("sandbox: report %q has finished already", reportID)
	default:
		a.finish(rep, o)
		return nil
	}
}

func (a *AcreLens) finish(rep *report, o Outcome) {
	if o.At.IsZero() {
		o.At = a.s.Now()
	}
	o.At = o.At.UTC().Truncate(time.Millisecond)
	rep.plan(a.s, o, func() {
		e := Event{Type: reportCompleted, ID: rep.id, At: o.At}
		if rep.failed() {
			e.Type = reportFailed
		}
		news := announcement{unsent: because(o.Lost, "lost"), url: rep.order.WebhookURL, body: func() []byte { return encode(rep.body()) }}
		b := rep.batch
		if b == nil {
			a.happen(e, news)
			return
		}
		e.BatchID, news.url = b.id, cmp.Or(news.url, b.webhookURL)
		news.unsent = cmp.Or(because(b.together, "sent only inside its batch"), news.unsent)
		if b.finished = append(b.finished, a.happen(e, news)); len(b.finished) == b.size {
			a.finishBatch(b)
		}
	})
}

func (a *AcreLens) finishBatch(b *batch) {
	e := Event{Type: batchCompleted, ID: b.id}
	for _, item := range b.finished {
		if item.At.After(e.At) {
			e.At = item.At
		}
	}
	a.happen(e, announcement{
		unsent: because(b.lost, "lost"), url: b.webhookURL, covers: b.finished,
		body: func() []byte { return encode(b.body()) },
	})
}

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/internal/testdb"
	"github.com/backstop/backstop/sandbox"
	"github.com/backstop/backstop/webhook"
)

// A partner is the command, set up for a sandbox and a database of its own.
type partner struct {
	cli
	fakes *sandbox.Sandbox
	db    testdb.DB
}

func newPartner(t *testing.T) partner {
	t.Helper()
	return newPartnerOn(t, testdb.SQLite(t))
}

func newPartnerOn(t *testing.T, db testdb.DB) partner {
	t.Helper()
	fakes, err := sandbox.Start(sandbox.Config{RateLimit: sandbox.NoLimit})
	noError(t, err)
	t.Cleanup(func() { fakes.Close() })
	c := newCLI(t, fakes.Env()...).with("BACKSTOP_DB="+db.Location, "RAPIDEYE_RATE=1000", "ACRELENS_RATE=1000")
	return partner{c, fakes, db}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// loseReports has n reports finish with no webhook, and watches them.
func (p partner) loseReports(n int) (ids []string) {
	p.t.Helper()
	for i := range n {
		report, err := p.fakes.AcreLens.AddReport(sandbox.Report{ID: fmt.Sprintf("rpt_%d", i+1), At: p.fakes.Now().Add(-time.Hour), Lost: true})
		noError(p.t, err)
		ids = append(ids, report.ID)
	}
	p.fakes.Advance(0)
	p.input(strings.Join(ids, "\n")).ok("watch", "acrelens", "-")
	return ids
}

// store puts a vendor's bodies in the inbox, as their webhooks would.
func (p partner) store(vendor string, bodies ...string) *inbox.Inbox {
	p.t.Helper()
	box := p.db.Open(p.t)
	for _, body := range bodies {
		records := webhook.ReadAcreLens([]byte(body), "", inbox.SourceWebhook)
		if vendor == webhook.RapidEye {
			records = webhook.ReadRapidEye([]byte(body), inbox.SourceWebhook)
		}
		_, err := box.Add(p.t.Context(), records...)
		noError(p.t, err)
	}
	return box
}

func (p partner) apiCalls() (n int) {
	for _, stats := range []sandbox.Stats{p.fakes.RapidEye.Stats(), p.fakes.AcreLens.Stats()} {
		for _, calls := range stats.Calls {
			n += calls
		}
	}
	return n
}

func completedReport(id string) string {
	return fmt.Sprintf(`{"report_id":%q,"status":"completed"}`, id)
}

// serving starts serve on a free port, and returns its base URL too.
func (c cli) serving(args ...string) (*process, string) {
	c.t.Helper()
	p := c.start(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	return p, "http://" + p.await(`listening"?,? ?"?address"?[=:]"?([\d.:]+)`)[1]
}

// call makes one request, follows no redirect, and returns the answer.
func call(t *testing.T, method, url string, header http.Header, body string) (int, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	noError(t, err)
	req.Header, req.Close = header.Clone(), true
	if header == nil {
		req.Header = http.Header{}
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	noError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	noError(t, err)
	return resp.StatusCode, string(text)
}

func deliverReport(t *testing.T, base, id, secret string) int {
	t.Helper()
	header, err := webhook.SignAcreLens(webhook.TypeReportCompleted, []byte(completedReport(id)), time.Now(), secret)
	noError(t, err)
	code, _ := call(t, http.MethodPost, base+"/webhooks/acrelens", header, completedReport(id))
	return code
}

func waitUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func fromJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

type printedLine struct {
	ID, Vendor, Type, Source string
	Late                     bool
	Payload                  json.RawMessage
}

func printedLines(t *testing.T, stdout string) (lines []printedLine) {
	t.Helper()
	for line := range strings.Lines(stdout) {
		lines = append(lines, fromJSON[printedLine](t, line))
	}
	return lines
}

// wantPrinted checks each line's type and source, in order.
func wantPrinted(t *testing.T, r result, want ...string) {
	t.Helper()
	var got []string
	for _, line := range printedLines(t, r.stdout) {
		got = append(got, line.Type+" by "+line.Source)
	}
	if !slices.Equal(got, want) {
		t.Errorf("printed %q, want %q\n%s", got, want, r.stderr)
	}
}

func wantReportsOnce(t *testing.T, stdout string, ids []string) {
	t.Helper()
	var got []string
	for _, line := range printedLines(t, stdout) {
		got = append(got, strings.TrimPrefix(line.ID, "acrelens:report.completed:"))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(ids))) {
		t.Errorf("printed %d lines, want each of %d reports once: %q", len(got), len(ids), got)
	}
}

func (c cli) eventsIn(state string) []inbox.Event {
	c.t.Helper()
	return fromJSON[[]inbox.Event](c.t, c.ok("events", "list", "--json", "--limit", "0", "--state", state).stdout)
}

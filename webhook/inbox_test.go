package webhook_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/backstop/backstop/client/acrelens"
	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/sqlite"
	"github.com/backstop/backstop/webhook"
)

func openInbox(t *testing.T) *inbox.Inbox {
	t.Helper()
	box := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "inbox.db"), inbox.WithLogger(slog.New(slog.DiscardHandler))))
	t.Cleanup(func() { box.Close() })
	return box
}

func drain(t *testing.T, box *inbox.Inbox, vendor string, handler inbox.Handler) {
	t.Helper()
	must(must(box.NewWorker(vendor, handler, inbox.WorkerConfig{})).Drain(t.Context()))
}

func counting[T any](calls *atomic.Int32) func(context.Context, inbox.Event, T) error {
	return func(context.Context, inbox.Event, T) error {
		calls.Add(1)
		return nil
	}
}

func TestLibrarySignedDeliveriesOverHTTP(t *testing.T) {
	box := openInbox(t)
	receiver := rapidEye.receiver(box)
	server := httptest.NewServer(receiver)
	defer server.Close()
	client := server.Client()
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	for _, path := range []string{"/webhooks/rapideye", "/webhooks/rapideye/"} {
		r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+path, bytes.NewReader(rapidEye.body)))
		r.Header = signedByLibrary(secret, "evt_completed", now, rapidEye.body)
		response, err := client.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Errorf("%s: status = %d", path, response.StatusCode)
		}
	}

	if ev := must(box.Event(t.Context(), "rapideye:inspection.completed:insp_1")); !bytes.Equal(ev.Body, rapidEye.body) {
		t.Errorf("stored body = %q", ev.Body)
	}
	if counts := receiver.Counts(); counts[webhook.OutcomeStored] != 1 || counts[webhook.OutcomeDuplicate] != 1 {
		t.Errorf("counts = %v, want one stored and one duplicate", counts)
	}
}

func TestOddEventsAreStoredRaw(t *testing.T) {
	box := openInbox(t)
	var calls atomic.Int32
	for _, c := range []struct {
		body  string
		state inbox.State
		says  string
	}{
		{`{"event_type":"inspection.completed","inspection_id":"i","delivery":{"sent":"yes"}}`, inbox.StateDead, "delivery.sent"},
		{`{"event_type":"invoice.created","event_id":"e"}`, inbox.StateIgnored, ""},
		{`{"event_type":"inspection.failed","inspection_id":"\u0000","workspace_id":"\ud800","task_id":"\u0000"}`, inbox.StateIgnored, ""},
		{strings.ReplaceAll(`{"event_type":"inspection.failed","inspection_id":"LONG","workspace_id":"LONG","task_id":"LONG"}`,
			"LONG", strings.Repeat("x", 5000)), inbox.StateIgnored, ""},
		{`{"event_type":"` + strings.Repeat("x", 5000) + `\u0000","event_id":"long"}`, inbox.StateIgnored, ""},
		{"\xff\x00 no JSON", inbox.StateIgnored, ""},
		{"", inbox.StateIgnored, ""},
	} {
		wantAnswer(t, serve(rapidEye.receiver(box), rapidEye.request([]byte(c.body))), 200, "")
		drain(t, box, webhook.RapidEye, webhook.RapidEyeFuncs{InspectionCompleted: counting[rapideye.InspectionCompleted](&calls)})
		ev := must(box.Event(t.Context(), readRapidEye(c.body).ID))
		if string(ev.Body) != c.body || ev.State != c.state || !strings.Contains(ev.LastError, c.says) {
			t.Errorf("%q is %s with body %q and error %q, want %s saying %q", c.body, ev.State, ev.Body, ev.LastError, c.state, c.says)
		}
	}
	if calls.Load() != 0 {
		t.Error("the callback got a payload that does not decode")
	}
}

func TestEachReportIsHandledOnce(t *testing.T) {
	box := openInbox(t)
	receiver := acreLens.receiver(box)

	replayed := acreLens.request(acreLens.body)
	replayed.Header.Set("X-AcreLens-Event", "report.viewed")
	wantAnswer(t, serve(receiver, replayed), 200, "")

	// Each copy has its own delivery id, and the report is in the batch too.
	var senders sync.WaitGroup
	for range 50 {
		senders.Go(func() { wantAnswer(t, serve(receiver, acreLens.request(acreLens.body)), 200, "") })
	}
	senders.Wait()
	wantAnswer(t, serve(receiver, acreLens.request(fullBatch())), 200, "")

	var reports, batches, unknown atomic.Int32
	drain(t, box, webhook.AcreLens, webhook.AcreLensFuncs{
		ReportCompleted: counting[acrelens.Report](&reports),
		BatchCompleted:  counting[acrelens.BatchCompleted](&batches),
		Unknown:         counting[[]byte](&unknown),
	})
	const summary = "%d reports, %d batch, %d unknown, %d duplicates"
	got := fmt.Sprintf(summary, reports.Load(), batches.Load(), unknown.Load(), receiver.Counts()[webhook.OutcomeDuplicate])
	if want := fmt.Sprintf(summary, 50, 1, 1, 49); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPollAndWebhookAreOneEvent(t *testing.T) {
	polled := webhook.ReadRapidEye([]byte(`{"event_type":"inspection.completed","event_id":"derived","inspection_id":"insp_1"}`), inbox.SourcePoll)
	for _, first := range []inbox.Source{inbox.SourcePoll, inbox.SourceWebhook} {
		box := openInbox(t)
		var calls atomic.Int32
		for _, source := range []inbox.Source{first, inbox.SourcePoll, inbox.SourceWebhook} {
			if source == inbox.SourcePoll {
				must(box.Add(t.Context(), polled...))
			} else {
				wantAnswer(t, serve(rapidEye.receiver(box), rapidEye.request(rapidEye.body)), 200, "")
			}
			drain(t, box, webhook.RapidEye, webhook.RapidEyeFuncs{InspectionCompleted: counting[rapideye.InspectionCompleted](&calls)})
		}
		if calls.Load() != 1 {
			t.Errorf("%s first: %d calls, want 1", first, calls.Load())
		}
	}
}

func TestClosedInboxIsOurFault(t *testing.T) {
	box := openInbox(t)
	box.Close()
	wantAnswer(t, serve(acreLens.receiver(box), acreLens.request(acreLens.body)), 503, "could not be stored")
}

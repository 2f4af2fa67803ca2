package sandbox_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/acrelens"
	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/openapi"
	"github.com/backstop/backstop/sandbox"
)

func (c *contract) config(w *world, key string) client.Config {
	return client.Config{
		Key: key, BaseURL: w.URL(), HTTPClient: &http.Client{Transport: c},
		Now: w.Now, Rate: 1000, MaxAttempts: 1, Logger: slog.New(slog.DiscardHandler),
	}
}

// kept fails unless all traffic fitted the spec, and all of the spec saw traffic.
func (c *contract) kept(w *world) {
	w.t.Helper()
	for _, a := range w.advance(week) {
		c.checkWebhook(a)
	}
	breaches, unused := c.verdict()
	equal(w.t, "breaches of the spec", breaches, nil)
	equal(w.t, "operations never exercised", unused, nil)
}

func errorOf[T any](_ T, err error) error { return err }

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestAcreLensContract(t *testing.T) {
	ctx, w, spec := t.Context(), setup(t, sandbox.Config{}), newContract(openapi.AcreLens)
	c := must(acrelens.New(spec.config(w, w.AcreLens.Key())))
	plain := acrelens.AnalyzeRequest{Address: "9 Mesa Rd", State: "DC", Mode: "investment"}
	full := acrelens.AnalyzeRequest{
		Address: "9 Mesa Rd", State: "NM", Mode: "off_grid", County: "Taos", Acreage: new(5.5), AskingPrice: new(16777217.0),
		Lat: new(36.1), Lng: new(-105.573456), Metadata: map[string]string{"listing": "7"}, WebhookURL: w.receiver,
	}
	batch := acrelens.BatchRequest{Items: []acrelens.AnalyzeRequest{plain, full}, DeliveryMode: "batch"}

	id := must(c.Analyze(ctx, full, "one")).ReportID
	equal(t, "the same order", must(acrelens.ReadAnalyzeAccepted(must(c.AnalyzeRaw(ctx, full, "one")))).ReportID, id)
	ids := must(c.Batch(ctx, batch, "two")).ReportIDs
	equal(t, "the same batch", must(acrelens.ReadBatchAccepted(must(c.BatchRaw(ctx, batch, "two")))).ReportIDs, ids)
	ok(t, w.AcreLens.Finish(ids[0], sandbox.Outcome{Failure: "No parcel."}))
	must(w.AcreLens.AddReport(sandbox.Report{Failure: "No parcel."}))
	equal(t, "failed", must(c.GetReport(ctx, ids[0])).FailedReason, "No parcel.")
	for range 2 {
		equal(t, "finished", must(c.GetReport(ctx, id)).Finished(), false)
		w.Advance(m)
	}
	equal(t, "longitude", must(c.WaitForReport(ctx, id)).Property.Lng, full.Lng)

	equal(t, "usage", gjson.GetBytes(must(c.GetUsage(ctx)), "sandbox_reports_charged").Int(), 3)
	equal(t, "state", gjson.GetBytes(must(c.GetState(ctx, "NM", "off_grid")), "sandbox_state").Str, "NM")
	equal(t, "health", must(c.GetHealth(ctx)).Status, "ok")
	must(c.CreateBillingPortal(ctx, ""))
	must(c.CreateBillingPortal(ctx, w.receiver))
	equal(t, "balance", must(c.Do(ctx, client.Request{Path: "/v1/balance"})).Body, must(c.GetBalance(ctx)))

	refused(t, errorOf(c.Analyze(ctx, plain, "one")), "idempotency_conflict")
	is(t, errorOf(c.GetReport(ctx, "rpt_none")), client.ErrNotFound)
	w.AcreLens.SetBalance(0)
	is(t, errorOf(c.Analyze(ctx, plain, "")), client.ErrOutOfBalance)
	w.AcreLens.SetBalance(1)
	ok(t, w.AcreLens.SetFaults(sandbox.Faults{API: sandbox.RequestFaults{ErrorAfter: 1}}))
	is(t, errorOf(c.Analyze(ctx, plain, "")), client.ErrOutcomeUnknown)
	ok(t, w.AcreLens.RevokeKey(w.AcreLens.Key()))
	is(t, errorOf(c.GetBalance(ctx)), client.ErrInvalidKey)
	ok(t, w.AcreLens.SetFaults(sandbox.Faults{API: sandbox.RequestFaults{Throttle: 1}}))
	is(t, errorOf(c.GetBalance(ctx)), client.ErrRateLimited)
	spec.kept(w)
}

func TestRapidEyeContract(t *testing.T) {
	ctx, w, spec := t.Context(), setup(t, sandbox.Config{PageSize: 2}), newContract(openapi.RapidEye)
	c := must(rapideye.New(spec.config(w, w.RapidEye.Key())))
	var refs []rapideye.Ref
	for _, walk := range []sandbox.Walk{
		{Items: 5, ResultAfter: m}, {ResultAfter: m, Failure: "Too dark."}, {ResultAfter: m, NoChecklist: true},
		{Pending: 1, VideoAfter: h}, {At: epoch.Add(h)},
	} {
		walk = must(w.RapidEye.AddWalk(walk))
		refs = append(refs, rapideye.Ref{WorkspaceID: walk.WorkspaceID, TaskID: walk.TaskID, InspectionID: walk.InspectionID})
	}
	stay := w.RapidEye.ChangeReservation(sandbox.Reservation{PropertyID: "cabin"})
	stay.Status = "cancelled"
	w.RapidEye.ChangeReservation(stay)
	w.RapidEye.SetHomeOff("cabin", true)
	w.RapidEye.ChangeReservation(stay)
	w.RapidEye.ChangeWorkspace("")
	w.Advance(m)

	var stages [][3]bool
	for in, err := range c.Inspections(ctx, "ws_sandbox", "") {
		ok(t, errors.Join(err, in.Check()))
		stages = append(stages, [3]bool{in.Recorded(), in.Completed(), in.Failed()})
	}
	equal(t, "stages", stages, [][3]bool{{true, true}, {true, false, true}, {true, true}, {true}, {}})
	equal(t, "reason", must(c.Inspection(ctx, refs[1])).Reason, "Too dark.")
	equal(t, "items", len(must(c.Checklist(ctx, refs[0])).Items), 5)
	equal(t, "expiry", must(c.VideoLink(ctx, refs[0])).ExpiresAt, new(w.Now().Add(15*time.Minute)))
	equal(t, "findings", gjson.GetBytes(must(c.Findings(ctx, refs[0])), "sandbox_inspection_id").Str, refs[0].InspectionID)
	must(c.Do(ctx, client.Request{Path: "/v1/inspections", Query: map[string][]string{"workspace_id": {"empty"}}}))

	dir, item := t.TempDir(), must(c.Checklist(ctx, refs[0])).Items[0].ID
	w.RapidEye.ExpireLinks() // The client must notice, and ask again.
	ok(t, c.DownloadImage(ctx, refs[0], item, filepath.Join(dir, "image"), nil))
	ok(t, c.DownloadVideo(ctx, refs[0], filepath.Join(dir, "video"), nil))
	equal(t, "video", must(os.ReadFile(filepath.Join(dir, "video"))), must(os.ReadFile("walk.webm")))
	equal(t, "files", len(must(c.DownloadAll(ctx, refs[0], dir, nil))), 6)
	page := httptest.NewServer(must(c.LinkHandler(func(*http.Request, rapideye.Ref) bool { return true })))
	defer page.Close()
	equal(t, "a lasting address", w.fetch(http.MethodGet, refs[0].ImageAddress(page.URL, item), "").raw, must(os.ReadFile(filepath.Join(dir, "image"))))
	equal(t, "leaked keys", w.RapidEye.Stats().LeakedKeys, 0)

	is(t, errorOf(c.Checklist(ctx, refs[2])), rapideye.ErrNoChecklist)
	is(t, errorOf(c.VideoLink(ctx, refs[3])), rapideye.ErrNoVideo)
	ok(t, w.RapidEye.SetScopes(w.RapidEye.Key(), "read:workspaces"))
	is(t, errorOf(c.Findings(ctx, refs[0])), client.ErrForbidden)
	ok(t, w.RapidEye.RevokeKey(w.RapidEye.Key()))
	is(t, errorOf(c.Findings(ctx, refs[0])), client.ErrRevokedKey)
	w.RapidEye.RotateKey()
	ok(t, c.SetKeys("re_mistyped_key", ""))
	is(t, errorOf(c.Findings(ctx, refs[0])), client.ErrInvalidKey)
	spec.kept(w)
}

func TestSamplesFitTheSpecs(t *testing.T) {
	specs := map[string]*contract{"rapideye": newContract(openapi.RapidEye), "acrelens": newContract(openapi.AcreLens)}
	for _, eventType := range sandbox.SampleTypes() {
		msg := must(sandbox.Sample(eventType))
		specs[msg.Vendor].checkWebhook(arrival{header: must(msg.Sign(epoch, "a secret")), body: gjson.ParseBytes(msg.Body)})
		equal(t, eventType, specs[msg.Vendor].breaches, nil)
	}
}

func TestTheContractCanBeBroken(t *testing.T) {
	ctx, w := t.Context(), setup(t, sandbox.Config{})
	walk, report := must(w.RapidEye.AddWalk(sandbox.Walk{})), must(w.AcreLens.AddReport(sandbox.Report{}))
	renamed := sandbox.Faults{Rename: map[string]string{"inspection_id": "uuid", "report_id": "uuid"}}
	ok(t, errors.Join(w.RapidEye.SetFaults(renamed), w.AcreLens.SetFaults(renamed)))
	sent := w.advance(0)[0]
	sent.body = gjson.Parse(strings.Replace(sent.body.Raw, `"task_id"`, `"task"`, 1))

	for want, c := range map[string]struct {
		spec []byte
		do   func(*contract)
	}{
		"answer of /v1/inspections": {openapi.RapidEye, func(spec *contract) {
			ref := rapideye.Ref{WorkspaceID: walk.WorkspaceID, InspectionID: walk.InspectionID}
			is(t, errorOf(must(rapideye.New(spec.config(w, w.RapidEye.Key()))).Inspection(ctx, ref)), client.ErrUnexpectedShape)
		}},
		"answer of /v1/reports/{id}": {openapi.AcreLens, func(spec *contract) {
			_, _ = must(acrelens.New(spec.config(w, w.AcreLens.Key()))).GetReport(ctx, report.ID) // The client may make do.
		}},
		"request to /v1/analyze": {openapi.AcreLens, func(spec *contract) {
			req := client.Request{Method: http.MethodPost, Path: "/v1/analyze", Body: []byte(`{"address":"9 Mesa Rd"}`)}
			is(t, errorOf(must(acrelens.New(spec.config(w, w.AcreLens.Key()))).Do(ctx, req)), client.ErrValidation)
		}},
		"request to inspection.recording_completed": {openapi.RapidEye, func(spec *contract) { spec.checkWebhook(sent) }},
	} {
		spec := newContract(c.spec)
		c.do(spec)
		if breaches, unused := spec.verdict(); len(breaches) != 1 || !strings.HasPrefix(breaches[0], want) || len(unused) == 0 {
			t.Errorf("want a breach in the %s and some unused operations, got %q and %q", want, breaches, unused)
		}
	}
}

package sandbox_test

import (
	"bytes"
	"fmt"
	"image/png"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/backstop/backstop/sandbox"
)

func keys(a arrival) string {
	return strings.NewReplacer(`"`, "", ",", " ", "[", "", "]", "").Replace(a.body.Get("@keys").Raw)
}

func TestInspectionPayloads(t *testing.T) {
	const envelope = "version event_id event_type workspace_id task_id property_id inspection_id "
	for name, c := range map[string]struct {
		walk              sandbox.Walk
		recording, result string
	}{
		"completed":    {sandbox.Walk{}, "recorded_at checklist", "completed_at report_url video_url report checklist delivery"},
		"no checklist": {sandbox.Walk{NoChecklist: true}, "recorded_at", "completed_at report_url video_url report delivery"},
		"failed":       {sandbox.Walk{Failure: "Too dark."}, "recorded_at checklist", "completed_at reason"},
	} {
		w := setup(t, sandbox.Config{})
		c.walk.ResultAfter = h
		must(w.RapidEye.AddWalk(c.walk))
		equal(t, name, each(w.advance(h), keys), []string{envelope + c.recording, envelope + c.result})
		equal(t, name+": checklist in the API", w.listing("").body.Get("inspections.0.checklist").Exists(), !c.walk.NoChecklist)
	}
}

func TestStageByStage(t *testing.T) {
	w := setup(t, sandbox.Config{})
	ask := func(route string) int {
		return w.get(w.RapidEye.Key(), "/v1/inspections/in%2F1/"+route+"?workspace_id=ws_sandbox").status
	}
	state := func() string {
		return fmt.Sprint(w.listing("").body.Get("inspections.0.status").Str, " ", ask("video"), ask("findings"))
	}
	must(w.RapidEye.AddWalk(sandbox.Walk{InspectionID: "in/1", TaskID: "t", At: epoch.Add(h), VideoAfter: m, ResultAfter: week, Failure: "x"}))
	equal(t, "before", state(), "in_progress 404 404")
	refused(t, w.RapidEye.Finish("in/1", sandbox.Outcome{}), "before its recording")
	w.Advance(h)
	equal(t, "recorded", state(), "processing 404 404")
	w.Advance(m)
	equal(t, "with a video", state(), "processing 200 404")
	ok(t, w.RapidEye.Finish("in/1", sandbox.Outcome{Lost: true}))
	equal(t, "finished", state(), "completed 200 200")

	w.Advance(2 * week)
	events := w.Events()
	equal(t, "the result", events[1:], []sandbox.Event{{
		Vendor: "rapideye", Type: "inspection.completed", ID: "in/1", EventID: events[1].EventID,
		WorkspaceID: "ws_sandbox", TaskID: "t", At: epoch.Add(h + m), Problem: "lost",
	}})
	equal(t, "another workspace", w.get(w.RapidEye.Key(), "/v1/inspections/in%2F1/video?workspace_id=other").status, 404)
	refused(t, w.RapidEye.Finish("in/1", sandbox.Outcome{}), "finished already")
	refused(t, w.RapidEye.Finish("other", sandbox.Outcome{}), "no inspection")
	for hint, walk := range map[string]sandbox.Walk{
		"exists already": {InspectionID: "in/1"}, "pending": {Pending: 4}, "needs a time": {Failure: "x"}, "cannot come before": {ResultAfter: -h},
	} {
		_, err := w.RapidEye.AddWalk(walk)
		refused(t, err, hint)
	}
}

func TestPendingItems(t *testing.T) {
	const summary = "checklist.[status,counts.pending,items.#.state]"
	w := setup(t, sandbox.Config{})
	must(w.RapidEye.AddWalk(sandbox.Walk{Pending: 2}))
	arrived := w.advance(h)
	equal(t, "held", times(arrived), []time.Duration{2 * m})
	equal(t, "webhook", arrived[0].body.Get(summary).Raw, `["in_progress",2,["verified","pending","pending"]]`)
	equal(t, "API", w.listing("").body.Get("inspections.0."+summary).Raw, `["complete",0,["verified","verified","missed"]]`)

	must(w.RapidEye.AddWalk(sandbox.Walk{Pending: 1, ResultAfter: m}))
	equal(t, "a quick result", types(w.advance(h)), []string{"inspection.recording_completed", "inspection.completed"})
}

func TestWhatIsNeverSentIsInTheAPI(t *testing.T) {
	w := setup(t, sandbox.Config{})
	w.RapidEye.SetHomeOff("off", true)
	for _, walk := range []sandbox.Walk{{PropertyID: "off"}, {PropertyID: "goes off"}, {NoDelivery: true}, {At: epoch.Add(-40 * h), Lost: true}} {
		walk.ResultAfter = h
		must(w.RapidEye.AddWalk(walk))
	}
	w.RapidEye.SetHomeOff("goes off", true)
	equal(t, "sent", types(w.advance(week)), []string{"inspection.recording_completed", "inspection.recording_completed"})
	equal(t, "API", w.listing("").body.Get("inspections.#.status").Raw, `["completed","completed","completed","completed"]`)
	equal(t, "events", len(w.Events()), 8)
}

func TestPaging(t *testing.T) {
	w := setup(t, sandbox.Config{PageSize: 2})
	for i, task := range strings.Fields("a b a a b") {
		must(w.RapidEye.AddWalk(sandbox.Walk{TaskID: task, InspectionID: fmt.Sprint(i)}))
	}
	must(w.RapidEye.AddWalk(sandbox.Walk{TaskID: "a", WorkspaceID: "other"}))
	pages := func(query string) (ids string) {
		for cursor := ""; ; {
			page := w.listing(query + "&cursor=" + cursor).body
			ids += page.Get("inspections.#.inspection_id").Raw
			if cursor = page.Get("next_cursor").Str; cursor == "" {
				return ids
			}
		}
	}
	equal(t, "workspace", pages(""), `["0","1"]["2","3"]["4"]`)
	equal(t, "a bad cursor", w.listing("&cursor=after_6").status, 400)
	w.RapidEye.SetListingRefused(true)
	equal(t, "refused", w.listing("").status, 400)
	equal(t, "tasks", each([]string{"&task_id=a", "&task_id=b", "&task_id=c"}, pages), []string{`["0","2"]["3"]`, `["1","4"]`, `[]`})
}

func TestReservationsAndStubs(t *testing.T) {
	w := setup(t, sandbox.Config{})
	stay := w.RapidEye.ChangeReservation(sandbox.Reservation{ID: "s", PropertyID: "cabin"})
	w.RapidEye.ChangeReservation(sandbox.Reservation{ID: "s", Status: "cancelled"})
	w.RapidEye.SetHomeOff("cabin", true)
	equal(t, "revision", w.RapidEye.ChangeReservation(stay).Revision, 3)
	arrived := w.advance(0)
	equal(t, "bodies", each(arrived, func(a arrival) string { return a.body.Get("[reservation,changes]").Raw }), []string{
		`[{"reservation_id":"s","revision":1,"status":"confirmed"}]`,
		`[{"reservation_id":"s","revision":2,"status":"cancelled"},{"status":["confirmed","cancelled"]}]`,
		`[{"reservation_id":"s","revision":3}]`,
	})
	equal(t, "time", arrived[0].body.Get("occurred_at").Str, "2026-09-01T08:00:00+00:00")
}

func TestLinks(t *testing.T) {
	w := setup(t, sandbox.Config{})
	download := func(link string, header ...string) answer { return w.fetch(http.MethodGet, link, "", header...) }
	must(w.RapidEye.AddWalk(sandbox.Walk{InspectionID: "a b/c", ResultAfter: m}))
	arrived := w.advance(15*m - time.Second)
	links := arrived[0].body.Get("checklist.items.#.image_url").Array()
	link := links[0].Str
	if !strings.HasPrefix(link, "http://127.0.0.1:") || strings.HasPrefix(link, w.URL()+"/") {
		t.Fatalf("%s should be on another origin of the sandbox", link)
	}
	image := download(link).raw
	equal(t, "width", must(png.Decode(bytes.NewReader(image))).Bounds().Dx(), 320)
	equal(t, "two items look alike", bytes.Equal(image, download(links[1].Str).raw), false)
	equal(t, "altered", download(strings.Replace(link, "expires=", "expires=1", 1)).status, 403)
	equal(t, "report", download(arrived[1].body.Get("report_url").Str).status, 200)

	w.Advance(time.Second)
	equal(t, "after 15 minutes", download(link).status, 403)
	equal(t, "a fresh link", download(w.listing("").body.Get("inspections.0.checklist.items.0.image_url").Str).raw, image)

	link = w.get(w.RapidEye.Key(), arrived[1].body.Get("video_url").Str+"?workspace_id=ws_sandbox").body.Get("url").Str
	whole := download(link)
	equal(t, "video", http.DetectContentType(whole.raw), "video/webm")
	equal(t, "a range", download(link, "Range", "bytes=100-", "If-Range", whole.header.Get("ETag")).raw, whole.raw[100:])
	w.RapidEye.ExpireLinks()
	equal(t, "expired early", download(link, "Authorization", "Bearer "+w.RapidEye.Key()).status, 403)
	equal(t, "leaked keys", w.RapidEye.Stats().LeakedKeys, 1)
}

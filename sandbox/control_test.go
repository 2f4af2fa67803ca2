package sandbox_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/backstop/backstop/sandbox"
)

func TestControlRoutes(t *testing.T) {
	w := setup(t, sandbox.Config{})
	do := func(path, body string) answer {
		t.Helper()
		got := w.fetch(http.MethodPost, "/sandbox/"+path, body)
		equal(t, path+" "+got.body.Raw, got.status, 200)
		return got
	}
	walk := do("rapideye/walks", `{"task_id":"t","ago":"40h","lost":true}`).body
	equal(t, "recorded", walk.Get("at").Time(), epoch.Add(-40*h))
	do("rapideye/walks/"+walk.Get("inspection_id").Str+"/finish", `{"failure":"Too dark.","ago":"1h"}`)
	do("rapideye/reservations", `{"status":"cancelled"}`)
	do("rapideye/workspaces/w", "")
	do("acrelens/reports", `{"report_id":"r"}`)
	do("acrelens/reports/r/finish", `{"failure":"No parcel."}`)
	do("acrelens/reports", `{"ago":"0s"}`)
	do("acrelens/batches", `{"reports":[{},{}],"together":true}`)
	equal(t, "types", types(w.advance(h)),
		strings.Fields("inspection.failed reservation.updated workspace.updated report.failed report.completed batch.completed"))

	do("rapideye/receiver", `{"url":"`+w.receiver+`/new"}`)
	do("rapideye/faults", `{"delay":1,"delay_by":"5m","latency":"1ms","media":{"error":0}}`)
	do("rapideye/walks", `{"result_after":"1h","video_after":"1m"}`)
	arrived := w.advance(6 * m)
	equal(t, "delayed, to the new receiver", []any{arrived[0].after, arrived[0].path}, []any{65 * m, "/new"})
	do("rapideye/expire-links", "")
	equal(t, "link", w.fetch(http.MethodGet, arrived[0].body.Get("checklist.items.0.image_url").Str, "").status, 403)
	do("rapideye/homes/unit_1", `{"off":true}`)
	w.Advance(h)
	do("rapideye/integration", `{"paused":true}`)
	do("rapideye/workspaces/w", "")
	equal(t, "truth", w.fetch(http.MethodGet, "/sandbox/events", "").body.Get("@reverse.[1.problem,0.problem]").Raw, `["home switched off","integration paused"]`)

	old := w.AcreLens.Key()
	equal(t, "secret", do("acrelens/rotate-secret", "").body.Get("secret").Str, w.AcreLens.Secret())
	equal(t, "key", do("acrelens/rotate-key", "").body.Get("key").Str, w.AcreLens.Key())
	do("acrelens/revoke-key", `{"key":"`+old+`"}`)
	do("acrelens/balance", `{"reports":0}`)
	equal(t, "API", []int{w.get(old, "/v1/usage").status, w.submit("/v1/analyze", anOrder).status}, []int{401, 402})
	equal(t, "stats", w.fetch(http.MethodGet, "/sandbox/stats", "").body.Get("acrelens.calls").Raw, `{"GET /v1/usage":1,"POST /v1/analyze":1}`)
}

func TestControlNamesMistakes(t *testing.T) {
	w := setup(t, sandbox.Config{})
	for _, c := range [][3]string{
		{"rapideye/walks", `{"task":"t"}`, `unknown field "task"`},
		{"rapideye/walks", `{"ago":40}`, "not a duration"},
		{"rapideye/walks/x/finish", "", "no inspection"},
		{"acrelens/faults", `{"drop":20}`, "from 0 to 1"},
		{"acrelens/walks", "", "no control route"},
	} {
		if got := w.fetch(http.MethodPost, "/sandbox/"+c[0], c[1]); got.status < 400 || !strings.Contains(got.body.Get("error").Str, c[2]) {
			t.Errorf("%v: got %d %s", c, got.status, got.raw)
		}
	}
	equal(t, "from a web page", w.fetch(http.MethodPost, "/sandbox/rapideye/walks", "", "Sec-Fetch-Site", "cross-site").status, 403)
	equal(t, "events", len(w.Events()), 0)
}
